//go:build !amd64 || purego

package kernel

func hasBlockKernels() bool { return false }

func dottedBlock(*integerPanelArgs, *finishArgs) { panic("kernel: there is no VNNI") }
func requantizeTaps(*tapsArgs, *finishArgs)      { panic("kernel: there is no VNNI") }
