//go:build !linux

package raw

func preferHugePages([]byte) {}

// Release leaves b to the collector.
func Release([]byte) {}

// Populate leaves the pages of b to be faulted in as they are written.
func Populate([]byte) {}
