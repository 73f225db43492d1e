package onnx

import (
	"cmp"
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
)

// takePlace removes PopART's attributes of placement, which any node may have. It returns nil if there are none.
func (set attributeSet) takePlace() (*ir.Place, error) {
	chip, chipErr := set.takeNumber("__ipu_number")
	stage, stageErr := set.takeNumber("__pipeline_stage")
	if err := cmp.Or(chipErr, stageErr); err != nil || chip == ir.Unplaced && stage == ir.Unplaced {
		return nil, err
	}
	return &ir.Place{Chip: chip, Stage: stage}, nil
}

func (set attributeSet) takeNumber(name string) (int, error) {
	x := set[name]
	if x == nil {
		return ir.Unplaced, nil
	}
	delete(set, name)
	if attributeType(x) != wire.AttributeInt || x.GetI() < 0 || x.GetI() > math.MaxInt32 {
		return 0, errors.Errorf("attribute %q must be an integer from 0 up", name)
	}
	return int(x.GetI()), nil
}
