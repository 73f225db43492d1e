//go:build !(amd64 || arm64) || purego

package kernel

func moveRuns(values, table []byte, offsets []int, step, run int, puts bool) {
	moveRunsPlain(values, table, offsets, step, run, puts)
}
