package infer

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// CheckInputs checks concrete inputs against what a graph declares, on which the passes rely.
func CheckInputs(g *ir.Graph, inputs []*ir.Info) error {
	if len(inputs) != len(g.Inputs) {
		return errors.Errorf("the graph takes %d inputs, but is given %d", len(g.Inputs), len(inputs))
	}
	sizes := map[string]ir.Dim{}
	for i, v := range g.Inputs {
		got := inputs[i]
		if got == nil || got.Kind == ir.KindTensor && !got.IsConcrete() || !fits(got, v.Info) {
			return errors.Errorf("input %q is %v, but the graph wants %v", v.Name, got, v.Info)
		}
		for axis, d := range v.Info.Shape {
			symbol, named := d.Symbol()
			if first, seen := sizes[symbol]; named && seen && first.Differs(got.Shape[axis]) {
				return errors.Errorf("input %q is %v, but %s is %v elsewhere", v.Name, got, symbol, first)
			}
			sizes[symbol] = got.Shape[axis]
		}
	}
	return nil
}

func fits(got, want *ir.Info) bool {
	if want.Kind == ir.KindUnknown {
		return true
	}
	return got.Kind == want.Kind && (want.DType == tensor.Undefined || got.DType == want.DType) &&
		(!want.Ranked || CheckShape("", got, want.Shape...) == nil)
}
