package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/tilelib/resample"
	"github.com/inlay/inlay/ops"
)

func growResizeGradient(f formula, op *backward.Resize) {
	resize, gradient := op.Of.(*ops.Resize), f.wide(0)
	forward := slices.Clone(f.InInfo[:backward.ResizeShape])
	forward[0] = f.OutInfo[0]
	for _, p := range slices.Backward(resizePasses(resize, resize.Resolve(forward, f.InShape(0)), gradient)) {
		if p.count == 0 || gradient.Len() == 0 {
			f.SetOut(0, f.Scalar(f.OutType(0), 0).Broadcast(f.OutShape(0)...))
			return
		}
		source, filter := p.source, resizeFilter(resize, p)
		if resize.Mode == "nearest" {
			source, filter = func(i int) float64 { return float64(p.nearest(i)) }, resample.Linear()
		}
		gradient = resample.Gradient(f.Graph, gradient.Slice(p.Axis, p.before, p.before+p.count), p.Axis, p.In, source, filter)
	}
	f.yield(0, gradient)
}
