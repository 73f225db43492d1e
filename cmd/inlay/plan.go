package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// problemFlags describe one convolution or product.
type problemFlags struct {
	conv, matmul, dtype string
	op                  ops.Conv
	cycleLimit          int
}

var problemFlagNames = []string{"conv", "matmul", "type", "strides", "dilations", "pads", "groups", "cycle-limit"}

func planCommand() *cobra.Command {
	var session sessionFlags
	var inputs inputFlags
	var problem problemFlags
	cmd := &cobra.Command{
		Use:   "plan [MODEL]",
		Short: "Show how convolutions and matrix products are split over tiles, and what each part costs",
		Example: `  inlay plan --conv 1x64x56x56,64x64x3x3 --pads 1,1,1,1
  inlay plan --matmul 4096x4096,4096x256 --type float16 --partials float16 --target bow
  inlay plan resnet.onnx --shape image=1x3x224x224`,
		Args: cobra.MaximumNArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return planModel(cmd, args[0], &session, &inputs)
			}
			plan, err := problem.plan(cmd, &session)
			if err == nil {
				printPlan(cmd.OutOrStdout(), plan)
			}
			return err
		}),
	}
	session.register(cmd, "ipu2")
	inputs.registerMadeUp(cmd)
	flags := cmd.Flags()
	flags.StringVar(&problem.conv, "conv", "", "`shapes` of a convolution's input and weights")
	flags.StringVar(&problem.matmul, "matmul", "", "`shapes` of a product's operands")
	flags.StringVar(&problem.dtype, "type", "float32", "element type of the operands")
	flags.IntSliceVar(&problem.op.Strides, "strides", nil, "stride along each spatial axis")
	flags.IntSliceVar(&problem.op.Dilations, "dilations", nil, "dilation of the kernel along each spatial axis")
	flags.IntSliceVar(&problem.op.Pads, "pads", nil, "padding before each spatial axis, then after each")
	flags.IntVar(&problem.op.Group, "groups", 1, "number of groups of channels")
	flags.IntVar(&problem.cycleLimit, "cycle-limit", 0, "use the fewest tiles that take at most so many cycles")
	for _, flag := range []string{"conv", "strides", "dilations", "pads", "groups"} {
		cmd.MarkFlagsMutuallyExclusive("matmul", flag)
	}
	return cmd
}

func planModel(cmd *cobra.Command, path string, session *sessionFlags, inputs *inputFlags) error {
	for _, flag := range problemFlagNames {
		if cmd.Flags().Changed(flag) {
			return wrongCallf("--%s cannot be given with a model", flag)
		}
	}
	w, err := soleWorkload(cmd, path, session, inputs)
	if err != nil {
		return err
	}
	defer w.Close()
	p, err := w.profile(cmd.Context())
	if err != nil {
		return err
	}
	for _, op := range p.Ops {
		if len(op.Plan) > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "%s (%s)\n  %s\n", name(op.Name), name(op.Type), strings.Join(op.Plan, "\n  "))
		}
	}
	return nil
}

func (f *problemFlags) plan(cmd *cobra.Command, session *sessionFlags) (*conv.Plan, error) {
	if f.conv == "" && f.matmul == "" {
		return nil, wrongCallf("give a model, --conv or --matmul")
	}
	shapes, err := parseShapePair(f.conv + f.matmul)
	if err != nil {
		return nil, err
	}
	target, err := plannedTarget(cmd, session)
	if err != nil {
		return nil, err
	}
	in, out := typeNamed(f.dtype), tensor.Undefined
	if in == tensor.Undefined {
		return nil, wrongCallf("--type %q is no element type", f.dtype)
	} else if in.Bits() == 8 {
		out = tensor.Float16
	}
	options := conv.Options{Partials: typeNamed(session.partials), MemoryProportion: &session.memoryProportion, CycleLimit: f.cycleLimit}
	if f.matmul != "" {
		product, err := conv.NewMatMul(&target, conv.MatMulParams{InputType: in, OutputType: out, Left: shapes[0], Right: shapes[1]}, options)
		if err != nil {
			return nil, err
		}
		return product.Plan(), nil
	}
	if err := f.checkConv(shapes); err != nil {
		return nil, err
	}
	return conv.NewPlan(&target, f.convParams(in, out, shapes[0], shapes[1]), options)
}

func (f *problemFlags) convParams(in, out tensor.DType, input, weights []int) conv.Params {
	w := f.op.Resolve(input[2:], weights[2:])
	p := conv.Params{InputType: in, OutputType: out, Batch: input[0], Groups: f.op.Group, InChannels: weights[1], OutChannels: weights[0] / f.op.Group}
	for i, size := range input[2:] {
		d := conv.Dim{Input: size, Kernel: w.Kernel[i]}
		d.InputTransform.Padding = [2]int{w.PadsBefore[i], w.PadsAfter[i]}
		d.KernelTransform.Dilation, d.OutputTransform.Stride = w.Dilations[i], w.Strides[i]
		p.Dims = append(p.Dims, d)
	}
	return p
}

func (f *problemFlags) checkConv(shapes [2][]int) error {
	if err := cmp.Or(checkList(f.op.Pads, 0), checkList(f.op.Strides, 1), checkList(f.op.Dilations, 1)); err != nil {
		return err
	}
	_, err := f.op.OutputShape(ir.Dims(shapes[0]...), ir.Dims(shapes[1]...))
	return err
}

func checkList(list []int, least int) error {
	for _, n := range list {
		if n < least || n > math.MaxInt32 {
			return wrongCallf("%v has %d, but must have values from %d to %d", list, n, least, math.MaxInt32)
		}
	}
	return nil
}

// plannedTarget returns the target that a Session with these flags would have.
func plannedTarget(cmd *cobra.Command, session *sessionFlags) (tile.Target, error) {
	if _, err := session.options(cmd); err != nil {
		return tile.Target{}, err
	}
	target, err := tile.TargetNamed(session.target)
	target.Tiles, target.TileBytes = cmp.Or(session.tiles, target.Tiles), cmp.Or(session.tileBytes, target.TileBytes)
	return target, err
}

func typeNamed(text string) tensor.DType {
	for dtype := tensor.Float32; dtype <= tensor.Int2; dtype++ {
		if dtype.String() == text {
			return dtype
		}
	}
	return tensor.Undefined
}

func parseShapePair(text string) (shapes [2][]int, err error) {
	first, second, _ := strings.Cut(text, ",")
	for i, shape := range [...]string{first, second} {
		for field := range strings.SplitSeq(shape, "x") {
			size, err := strconv.ParseUint(field, 10, 31)
			if err != nil || size == 0 {
				return shapes, wrongCallf("%q is not two shapes of positive sizes, such as 8x64,64x32", text)
			}
			shapes[i] = append(shapes[i], int(size))
		}
	}
	return shapes, nil
}

func printPlan(w io.Writer, plan *conv.Plan) {
	for _, note := range plan.Notes() {
		fmt.Fprintln(w, note)
	}
}
