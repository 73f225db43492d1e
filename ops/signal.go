package ops

import (
	"cmp"
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define(opdef.Standard("DFT"), opdef.Arity{Required: 1, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &DFT{Inverse: a.Bool("inverse", false), OneSided: a.Bool("onesided", false)}
	})
	opdef.Define(opdef.Standard("STFT"), opdef.Arity{Required: 2, Inputs: 4, Outputs: 1}, func(a *opdef.Attributes) ir.Op { return &STFT{a.Bool("onesided", true)} })
	for _, name := range []string{"HannWindow", "HammingWindow", "BlackmanWindow"} {
		opdef.Define(opdef.Standard(name), opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, func(a *opdef.Attributes) *CosineWindow {
			return &CosineWindow{Name: name, Periodic: a.Bool("periodic", true), DType: a.DType("output_datatype", tensor.Float32)}
		})
	}
	opdef.Define(opdef.Standard("MelWeightMatrix"), opdef.Arity{Required: 5, Inputs: 5, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &MelWeightMatrix{a.DType("output_datatype", tensor.Float32)}
	})
}

// needLength reads input i as a scalar size.
func needLength(c *ir.Inference, i int, what string, least int) (ir.Dim, error) {
	if err := cmp.Or(infer.Indexes.Check(what, c.In[i].DType), infer.CheckOneElement(what, c.In[i])); err != nil {
		return ir.Unknown(), err
	}
	values, _ := c.NeedDims(i)
	if len(values) != 1 {
		return ir.Unknown(), nil
	}
	if values[0].Less(ir.Int(least)) || ir.Int(ir.MaxSymbol).Less(values[0]) {
		return ir.Unknown(), errors.Errorf("%s is %v, but must be from %d to %d", what, values[0], least, ir.MaxSymbol)
	}
	return values[0], nil
}

// checkSignal checks a tensor whose last axis holds a real part, and perhaps an imaginary one.
func checkSignal(x *ir.Info, mustBeReal bool) error {
	if err := cmp.Or(infer.Floats.CheckOperands(x), infer.CheckLeastRank("the signal", x, 2)); err != nil {
		return err
	}
	parts := x.Shape[x.Rank()-1]
	if parts.Differs(ir.Int(1)) && parts.Differs(ir.Int(2)) {
		return errors.Errorf("the signal has shape %v, but its last size must be 1 or 2", x.Shape)
	}
	if mustBeReal && parts.Is(2) {
		return errors.New("a complex signal has no one-sided transform")
	}
	return nil
}

func oneSidedBins(length ir.Dim) ir.Dim { return length.FloorDiv(ir.Int(2)).Add(ir.Int(1)) }

// DFT is the discrete Fourier transform along an axis.
type DFT struct {
	// OneSided leaves out the half of a real signal's spectrum that mirrors the other.
	Inverse, OneSided bool
}

func (*DFT) Type() ir.OpType { return opdef.Standard("DFT") }

// Axis returns the axis to transform, which must be known if it is an input.
func (*DFT) Axis(in []*ir.Info) (int, error) {
	rank := in[0].Rank()
	if len(in) < 3 || in[2] == nil {
		return rank - 2, nil
	}
	given := min(max(in[2].Const.Int64s()[0], math.MinInt), math.MaxInt)
	axis, err := infer.Axis(int(given), rank)
	if axis == rank-1 {
		return 0, errors.New("the last axis holds the parts of complex numbers, and cannot be transformed")
	}
	return axis, err
}

func (op *DFT) Infer(c *ir.Inference) error {
	x, parts := c.In[0], ir.Int(2)
	err := cmp.Or(checkSignal(x, op.OneSided && !op.Inverse), infer.CheckIntegerList("the axis", c.Input(2)), infer.CheckOneElement("the axis", c.Input(2)))
	length := ir.Unknown()
	if err == nil && c.Input(1) != nil {
		length, err = needLength(c, 1, "dft_length", 1)
	}
	if err != nil {
		return err
	}
	if op.OneSided && op.Inverse {
		parts = ir.Int(1)
	}
	if c.Input(2) != nil && c.Need(2) == nil {
		c.SetTensor(0, x.DType, append(ir.UnknownDims(x.Rank()-1), parts))
		return nil
	}
	axis, err := op.Axis(c.In)
	if err != nil {
		return err
	}
	if c.Input(1) == nil {
		length = x.Shape[axis]
		if op.OneSided && op.Inverse {
			length = length.Sub(ir.Int(1)).Mul(ir.Int(2))
		}
	}
	if length.Less(ir.Int(1)) {
		return errors.Errorf("the transform would have length %v", length)
	}
	if op.OneSided && !op.Inverse {
		length = oneSidedBins(length)
	}
	c.SetTensor(0, x.DType, infer.WithSize(infer.WithSize(x.Shape, axis, length), x.Rank()-1, parts))
	return nil
}

// STFT is the Fourier transform of each frame of a signal.
type STFT struct{ OneSided bool }

func (*STFT) Type() ir.OpType { return opdef.Standard("STFT") }

func (op *STFT) Infer(c *ir.Inference) error {
	x, window := c.In[0], c.Input(2)
	step, err := needLength(c, 1, "frame_step", 1)
	// Exporters leave out the last axis of a real signal.
	if x.Rank() != 2 {
		err = cmp.Or(err, checkHasRank("the signal", x, 3), checkSignal(x, op.OneSided))
	}
	if err := cmp.Or(err, infer.Floats.CheckOperands(x, window), checkHasRank("the window", window, 1)); err != nil {
		return err
	}
	length := x.Shape[1]
	if c.Input(3) != nil {
		length, err = needLength(c, 3, "frame_length", 1)
	} else if window != nil {
		length = window.Shape[0]
	}
	if err := cmp.Or(err, infer.CheckShape("the window", window, length)); err != nil {
		return err
	}
	if length.Is(0) || x.Shape[1].Less(length) {
		return errors.Errorf("a signal of length %v has no frame of length %v", x.Shape[1], length)
	}
	frames := x.Shape[1].Sub(length).FloorDiv(step).Add(ir.Int(1))
	if op.OneSided {
		length = oneSidedBins(length)
	}
	c.SetTensor(0, x.DType, ir.Shape{x.Shape[0], frames, length, ir.Int(2)})
	return nil
}

// CosineWindow generates a window that is a sum of cosines.
type CosineWindow struct {
	// Name is "HannWindow", "HammingWindow" or "BlackmanWindow".
	Name     string
	Periodic bool
	DType    tensor.DType
}

func (op *CosineWindow) Type() ir.OpType { return opdef.Standard(op.Name) }

func (op *CosineWindow) Infer(c *ir.Inference) error {
	size, err := needLength(c, 0, "the size", 0)
	c.SetTensor(0, op.DType, ir.Shape{size})
	return cmp.Or(err, infer.Numbers.Check("the output", op.DType))
}

// MelWeightMatrix generates the triangular filters that take a spectrum to the mel scale.
type MelWeightMatrix struct{ DType tensor.DType }

func (*MelWeightMatrix) Type() ir.OpType { return opdef.Standard("MelWeightMatrix") }

func (op *MelWeightMatrix) Infer(c *ir.Inference) error {
	bands, bandsErr := needLength(c, 0, "num_mel_bins", 0)
	length, lengthErr := needLength(c, 1, "dft_length", 1)
	_, rateErr := needLength(c, 2, "sample_rate", 1)
	c.Need(3)
	c.Need(4)
	c.SetTensor(0, op.DType, ir.Shape{oneSidedBins(length), bands})
	return cmp.Or(bandsErr, lengthErr, rateErr, infer.Numbers.Check("the output", op.DType), infer.Floats.CheckOperands(c.In[3:]...),
		infer.CheckOneElement("lower_edge_hertz", c.In[3]), infer.CheckOneElement("upper_edge_hertz", c.In[4]))
}
