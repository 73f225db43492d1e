package tests

const module = "github.com/inlay/inlay"

// layers is the table in docs/architecture.md, from the bottom up. A package may import only
// those of lower layers, and its own internal ones. "x/*" is the packages directly under x,
// which may also import each other. Being an order, it can have no cycle.
var layers = [][]string{
	{"internal/intmath", "internal/limit", "internal/raw", "internal/minifloat", "internal/parallel", "internal/suggest", "internal/forest", "models"},
	{"tensor", "internal/kernel", "internal/mapfile", "internal/picture"},
	{"ir", "tile", "internal/expr", "internal/compare", "internal/tensortest"},
	{"internal/opdef", "internal/infer", "tile/engine", "internal/tiletest*"},
	{"internal/pointwise"},
	{"ops", "internal/tilelib/*"},
	{"internal/forms", "tile/dynamic"},
	{"onnx/internal/*", "passes", "tile/conv"},
	{"onnx", "tile/sparse", "opx"},
	{"opx/builtin"},
	{"lowering"},
	{"devicex"},
	{".", "opx/internal/*"},
	{"backend", "opx/opxtest", "cmd/inlay/internal/*"},
	{"cmd/inlay"},
}
