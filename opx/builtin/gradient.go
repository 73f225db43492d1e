package builtin

import (
	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/tilelib/reduce"
)

func init() { registerFormula(growSumTo) }

func growSumTo(f formula, _ *backward.SumTo) {
	from, to := f.InShape(0), f.OutShape(0)
	var axes []int
	for axis, size := range from {
		if kept := axis - (len(from) - len(to)); size != 1 && (kept < 0 || to[kept] == 1) {
			axes = append(axes, axis)
		}
	}
	if len(axes) == 0 {
		f.yield(0, f.In(0))
		return
	}
	f.yield(0, f.over(reduce.Sum, f.wide(0), axes...))
}
