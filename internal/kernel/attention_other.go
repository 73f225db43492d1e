//go:build !(amd64 || arm64) || purego

package kernel

func dotRows(p *StreamArgs) { dotRowsPlain(p) }
func mixRows(p *StreamArgs) { mixRowsPlain(p) }
func rotate(p *RotateArgs)  { rotatePlain(p, 0) }

func expRows(x []float32, n, stride int, largest, totals []float32) {
	expRowsPlain(x, n, stride, largest, totals)
}
