package devicex_test

import (
	"context"
	"fmt"
	"log"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/models"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// This builds a graph that writes a row into a table, lowers it to see who lays
// out each input, and runs it on seven simulated tiles.
func Example() {
	ctx := context.Background()
	target := must(tile.TargetNamed("ipu2"))
	target.Tiles = 7

	g := &ir.Graph{Name: "update"}
	table := g.AddInput("table", ir.TensorInfo(tensor.Float32, ir.Dims(3, 4)))
	index := g.AddInput("index", ir.TensorInfo(tensor.Int64, ir.Dims(1)))
	row := g.AddInput("row", ir.TensorInfo(tensor.Float32, ir.Dims(1, 4)))
	update := &ops.Dynamic{Kind: ops.DynamicUpdate, InPlace: true, Axes: []int{0}, Sizes: []int{1}}
	node := must(g.NewNode("write", update, []*ir.Value{table, index, row}, "updated"))
	g.Nodes, g.Outputs = []*ir.Node{node}, node.Outputs

	// New runs the passes, which let the update overwrite the table.
	device := must(devicex.New(ctx, g, devicex.Options{Target: target}))
	defer device.Close()
	fmt.Print(device.Graph())

	// A run lowers the graph by itself. Doing it here shows the result.
	prepared := lowering.Prepare(lowering.Options{Target: target})
	segment := must(prepared.Lower(ctx, device.Graph(), []*ir.Info{table.Info, index.Info, row.Info}))
	for _, creation := range segment.Creations {
		fmt.Println(creation)
	}

	inputs := []tensor.Value{
		must(tensor.Zeros(tensor.Float32, 3, 4)),
		tensor.Vector[int64](1),
		must(tensor.New([]float32{1, 2, 3, 4}, 1, 4)),
	}
	outputs := must(device.Run(ctx, inputs, devicex.RunOptions{}))
	fmt.Println(must(tensor.Data[float32](outputs[0])))
	// Output:
	// graph update {
	//   input table: float32[3 4]
	//   input index: int64[1]
	//   input row: float32[1 4]
	//   updated: float32[3 4] = ai.graphcore.DynamicUpdateInplace{Kind: DynamicUpdate, InPlace: true, Axes: [0], Sizes: [1]}(table, index, row) over table  # write
	//   return updated
	// }
	// index: mapped linearly
	// row: mapped linearly
	// table: 12 of 12 elements by input 0 of "write" (ai.graphcore.DynamicUpdateInplace)
	// [0 0 0 0 1 2 3 4 0 0 0 0]
}

// This loads a model file into a graph, and runs the standard passes on it.
func ExampleRewrite() {
	model := must(onnx.FromBytes(models.Digits, onnx.Limits{}))
	defer model.Close()
	g := must(model.Graph(context.Background(), onnx.GraphOptions{}))
	fmt.Println(len(g.Nodes), "nodes in the file")

	if err := devicex.Rewrite(context.Background(), g, devicex.Options{Target: tile.Host(0)}); err != nil {
		log.Fatal(err)
	}
	for _, n := range g.Nodes {
		fmt.Println(n.Op.Type(), n.Merged)
	}
	// Output:
	// 11 nodes in the file
	// Conv [/1/Relu]
	// MaxPool []
	// Conv [/4/Relu]
	// MaxPool []
	// Flatten []
	// Transpose []
	// MatMul [/8/Relu]
	// MatMul []
	// Softmax []
}
