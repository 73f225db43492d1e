package devicex

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tensor"
)

// finish runs the last segment of the main graph. It hands over what the segments have stored,
// and copies of anything else, which may be an input, a weight or part of another output.
func (r *run) finish(s *specialisation) ([]tensor.Value, error) {
	into, err := r.buffersFor(s)
	if err != nil {
		return nil, err
	}
	firstStored := len(r.values)
	if err := r.execute(s, into); err != nil {
		return nil, err
	}
	outputs, copied := make([]tensor.Value, len(s.Results)), 0
	for i, source := range s.Results {
		if r.tiedOutputs[i] {
			continue
		}
		v := r.fetch(source)
		if t, ok := v.(*tensor.Tensor); ok && s.handsOver[i] && (r.buffer == nil || source.Slot >= firstStored && t.DType() != tensor.String) {
			outputs[i] = v
		} else {
			copied = intmath.SaturatingAdd(copied, sizeOfCopy(v))
		}
	}
	if err := r.checkRoom(copied); err != nil {
		return nil, err
	}
	for i, source := range s.Results {
		if outputs[i] != nil || r.tiedOutputs[i] {
			continue
		}
		if outputs[i], err = r.copyOut(i, r.fetch(source)); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// buffersFor asks for the tensors that the last segment can store in. Strings are stored as numbers, so it cannot take theirs.
func (r *run) buffersFor(s *specialisation) (into []*tensor.Tensor, err error) {
	if r.buffer == nil {
		return nil, nil
	}
	into = make([]*tensor.Tensor, len(s.Stores))
	for i, source := range s.Results {
		store := source.Slot - len(r.values)
		if !s.handsOver[i] || store < 0 || s.Stores[store].DType == tensor.String {
			continue
		}
		if into[store], err = r.buffer(i, s.Stores[store].DType, r.storedShape(s, store)); err != nil {
			return nil, err
		}
	}
	return into, nil
}

// firstUses marks each result that a segment stored, unless an earlier result is the same.
func firstUses(results []lowering.Source) []bool {
	first, taken := make([]bool, len(results)), map[int]bool{}
	for i, source := range results {
		if source.Stored && !taken[source.Slot] {
			first[i], taken[source.Slot] = true, true
		}
	}
	return first
}

func (r *run) copyOut(output int, v tensor.Value) (tensor.Value, error) {
	t, isTensor := v.(*tensor.Tensor)
	if !isTensor || r.buffer == nil {
		return r.clone(v), nil
	}
	into, err := r.buffer(output, t.DType(), t.Shape())
	switch {
	case err != nil:
		return nil, err
	case into == nil:
		return r.clone(t), nil
	case into.DType() != t.DType() || !slices.Equal(into.Shape(), t.Shape()):
		return nil, errors.Errorf("output %d is %v, but is to be written to %v", output, t, into)
	case t.DType() == tensor.String:
		to, _ := tensor.Data[string](into)
		from, _ := tensor.Data[string](t)
		copy(to, from)
	default:
		copy(into.Bytes(), t.Bytes())
	}
	return into, nil
}

// sizeOfCopy leaves out the bytes of strings, which a copy shares.
func sizeOfCopy(v tensor.Value) int {
	switch v := v.(type) {
	case *tensor.Tensor:
		return tensorBytes + v.Len()*cmp.Or(v.DType().Size(), itemBytes)
	case tensor.Sequence:
		total := len(v) * itemBytes
		for _, item := range v {
			total = intmath.SaturatingAdd(total, sizeOfCopy(item))
		}
		return total
	case tensor.Map:
		return sizeOfCopy(v.Keys) + sizeOfCopy(v.Values)
	case tensor.Optional:
		return sizeOfCopy(v.Value)
	}
	return 0
}

func (r *run) clone(v tensor.Value) tensor.Value {
	switch v := v.(type) {
	case *tensor.Tensor:
		r.ticker.Tick(r.ctx, tensorBytes+v.Len())
		return v.Clone()
	case tensor.Sequence:
		items := make(tensor.Sequence, len(v))
		for i, item := range v {
			items[i] = r.clone(item)
		}
		return items
	case tensor.Map:
		return tensor.Map{Keys: r.clone(v.Keys).(*tensor.Tensor), Values: r.clone(v.Values).(*tensor.Tensor)}
	case tensor.Optional:
		return tensor.Optional{Value: r.clone(v.Value)}
	}
	return v
}
