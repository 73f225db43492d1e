//go:build !linux

package raw

func preferHugePages([]byte) {}

// Release leaves b to the collector.
func Release([]byte) {}
