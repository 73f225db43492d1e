package main

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/mapfile"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

const labelsMember = "labels"

// readArchive reads a data set, which has any number of rows even if the model fixes its batch.
func readArchive(cmd *cobra.Command, path string, ports []inlay.Port, loss train.Loss) (*train.Data, error) {
	var wants []datafile.Want
	for i, axis := range batchAxes(ports) {
		info := ports[i].Type
		if axis >= 0 && info.Ranked {
			shape := slices.Clone(info.Shape)
			shape[axis] = ir.Symbol("rows")
			info = ir.TensorInfo(info.DType, shape)
		}
		wants = append(wants, datafile.Want{Name: ports[i].Name, Info: info})
	}
	if loss != train.OwnLoss {
		wants = append(wants, datafile.Want{Name: labelsMember})
	}
	file, err := mapfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	values, notes, err := datafile.DecodeArchive(path, file.Data, wants)
	if err = cmp.Or(file.Check(), err); err != nil {
		return nil, err
	}
	for _, text := range notes {
		note(cmd, "%s", text)
	}
	data := &train.Data{Inputs: inlay.Values{}}
	for i, p := range ports {
		data.Inputs[p.Name] = values[i]
	}
	if loss != train.OwnLoss {
		data.Labels = values[len(ports)].(*tensor.Tensor)
	}
	return data, nil
}

// firstBatch takes the labels' rows along their first axis that has as many as the inputs.
func firstBatch(ports []inlay.Port, data train.Data, size int) (train.Data, error) {
	first, all := train.Data{Inputs: inlay.Values{}, Labels: data.Labels}, 0
	head := func(t *tensor.Tensor, axis int) *tensor.Tensor {
		rows := make([]int, min(size, t.Shape()[axis]))
		for i := range rows {
			rows[i] = i
		}
		return batch.Take(t, axis, rows)
	}
	for i, axis := range batchAxes(ports) {
		p := ports[i]
		first.Inputs[p.Name] = data.Inputs[p.Name]
		t, _ := data.Inputs[p.Name].(*tensor.Tensor)
		if axis < 0 || t == nil || len(t.Shape()) <= axis {
			continue
		}
		if size == 0 && p.Type.Ranked {
			size, _ = p.Type.Shape[axis].Int()
		}
		size, all = max(size, 1), t.Shape()[axis]
		first.Inputs[p.Name] = head(t, axis)
	}
	if data.Labels == nil || all <= size {
		return first, nil
	}
	axis := slices.Index(data.Labels.Shape(), all)
	if axis < 0 {
		return first, errors.Errorf("the labels have shape %v, but the inputs have %d rows", data.Labels.Shape(), all)
	}
	first.Labels = head(data.Labels, axis)
	return first, nil
}
