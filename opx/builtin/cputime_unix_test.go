//go:build unix

package builtin_test

import (
	"syscall"
	"time"
)

// cpuTime is that of the process, which other work on the machine does not add to.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for another argument
	return time.Duration(usage.Utime.Nano())
}
