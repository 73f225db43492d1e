package inlay

import (
	"cmp"
	"context"
	"io"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Option adjusts a Session.
type Option func(*settings)

type settings struct {
	ctx                           context.Context
	target                        string
	threads, tiles, tileBytes     int
	chips, replicas, microBatches int
	placements                    []placement
	opx                           opx.Options
	passes                        ir.PassOptions
	outputs                       []string
	ties                          [][2]string
	constants                     map[string]*tensor.Tensor
	lastPositions                 []string
	limits                        Limits
	runs                          int
	float16                       bool
	warn                          func(string)
	readsFiles                    bool
}

// WithTarget chooses "host", which is the default, or the simulated "ipu1", "ipu2" or "bow".
func WithTarget(name string) Option { return func(s *settings) { s.target = name } }

// WithTiles changes the number of tiles of a chip. Without [WithTarget] it implies "ipu2".
func WithTiles(n int) Option { return func(s *settings) { s.tiles = n } }

// WithTileBytes changes the memory of each simulated tile. Without [WithTarget] it implies "ipu2".
func WithTileBytes(n int) Option { return func(s *settings) { s.tileBytes = n } }

// WithThreads sets how many of the machine's cores a run may use. The default is GOMAXPROCS.
func WithThreads(n int) Option { return func(s *settings) { s.threads = n } }

// WithFloat16 converts a float32 model's weights and arithmetic to float16 as it is opened. Inputs and outputs keep
// their types, and what float16 cannot hold stays float32. The host keeps the weights in float16, and computes in float32.
func WithFloat16() Option { return func(s *settings) { s.float16 = true } }

// WithWarnings has warn told, as the model is compiled, of each option that has less effect than it asks for, or asks for a chip that does not exist.
// The first run that goes ahead although a profile would say that it does not fit tells it too.
func WithWarnings(warn func(warning string)) Option { return func(s *settings) { s.warn = warn } }

// WithPartials sets the type in which a simulated device sums float16 products:
// Float32, which is the default, or the faster Float16.
func WithPartials(dtype tensor.DType) Option { return func(s *settings) { s.opx.Partials = dtype } }

// WithMemoryProportion sets the share of a simulated tile, from 0 to 1, that a
// convolution or product may plan to use for temporaries. The default is 0.6.
func WithMemoryProportion(share float64) Option {
	return func(s *settings) { s.opx.MemoryProportion = &share }
}

// WithSparse multiplies by pruned weights as sparse matrices where that is
// cheaper, even though the file stores them dense.
func WithSparse() Option { return func(s *settings) { s.opx.Sparse = true } }

// WithoutPasses disables passes by name, such as "fuse", "inplace" and "layout".
func WithoutPasses(names ...string) Option {
	return func(s *settings) { s.passes.Disable = append(s.passes.Disable, names...) }
}

// WithDump writes the graph's text to w after each of the named passes.
func WithDump(w io.Writer, passes ...string) Option {
	return func(s *settings) { s.passes.DumpTo, s.passes.Dump = w, append(s.passes.Dump, passes...) }
}

// WithOutputs makes a run return the named values, which may be inner ones, in
// the place of the model's outputs.
func WithOutputs(names ...string) Option {
	return func(s *settings) { s.outputs = append(s.outputs, names...) }
}

// WithState ties an output to an input: each run's output is the next run's
// input, and stays on the device in between. The Session then runs through a [State].
func WithState(input, output string) Option {
	return func(s *settings) { s.ties = append(s.ties, [2]string{input, output}) }
}

// WithConstant fixes the value of an input, which runs then leave out. The model is simplified for it: an If
// on a decoder's use_cache_branch becomes one branch. The Session keeps the tensor, which must not change.
func WithConstant(input string, value *tensor.Tensor) Option {
	return func(s *settings) {
		if s.constants == nil {
			s.constants = map[string]*tensor.Tensor{}
		}
		s.constants[input] = value
	}
}

// WithLastPosition cuts an output down to the last index of its second-to-last axis, and spares the
// work for the others. A decoder's logits of [batch, tokens, vocabulary] become [batch, 1, vocabulary].
func WithLastPosition(output string) Option {
	return func(s *settings) { s.lastPositions = append(s.lastPositions, output) }
}

// WithoutMapping has [Open] read the model's files into memory. They may then be overwritten
// while the Session is open, at the cost of memory for the weights as they are stored.
func WithoutMapping() Option { return func(s *settings) { s.readsFiles = true } }

// WithConcurrentRuns bounds the runs that are under way, and so the memory that they take.
// Further callers wait for their turn, or for their context. The default, 0, is no bound.
func WithConcurrentRuns(n int) Option { return func(s *settings) { s.runs = n } }

// WithContext lets a context cancel opening. It has no bearing on runs.
func WithContext(ctx context.Context) Option { return func(s *settings) { s.ctx = ctx } }

// Limits bound what a model may ask for. A field left 0 keeps its default.
type Limits struct {
	// Memory is in bytes. It applies to each run, to each state, and to what the loaded
	// and compiled model holds beyond one copy of its weights. The default is 16 GiB.
	Memory int
	// Nodes counts those of all graphs, with functions inlined. The default is 1<<20.
	Nodes int
	// Rank is the most dimensions of a tensor. The default is 32.
	Rank int
	// Nesting is the depth of subgraphs and function calls. The default is 64.
	Nesting int
}

// WithLimits changes the limits.
func WithLimits(limits Limits) Option { return func(s *settings) { s.limits = limits } }

func newSettings(options []Option) settings {
	s := settings{ctx: context.Background()}
	for _, option := range options {
		option(&s)
	}
	return s
}

func (s *settings) fileLimits() onnx.Limits {
	return onnx.Limits{Nodes: s.limits.Nodes, Rank: s.limits.Rank, Nesting: s.limits.Nesting, Bytes: int64(s.limits.Memory)}
}

// resolve checks the settings, and returns the target that they describe.
func (s *settings) resolve() (tile.Target, error) {
	name := s.target
	if name == "" && (s.tiles != 0 || s.tileBytes != 0 || max(s.chips, s.replicas, s.microBatches) > 1) {
		name = "ipu2"
	}
	target, err := tile.TargetNamed(cmp.Or(name, "host"))
	share := s.opx.MemoryProportion
	switch {
	case err != nil:
		return target, err
	case target.IsHost() && s.tileBytes != 0:
		return target, errors.New("the host's tiles have no memory of their own to set")
	case s.opx.Partials != tensor.Undefined && s.opx.Partials != tensor.Float32 && s.opx.Partials != tensor.Float16:
		return target, errors.Errorf("partials must be float32 or float16, not %v", s.opx.Partials)
	case share != nil && !(*share >= 0 && *share <= 1):
		return target, errors.Errorf("the memory proportion must be from 0 to 1, not %v", *share)
	case min(s.limits.Memory, s.limits.Nodes, s.limits.Rank, s.limits.Nesting) < 0:
		return target, errors.Errorf("limits %+v include a negative one", s.limits)
	case s.runs < 0:
		return target, errors.Errorf("the number of concurrent runs cannot be %d", s.runs)
	case target.IsHost():
		target = tile.Host(s.threads)
	}
	target.Threads = cmp.Or(s.threads, target.Threads)
	target.Tiles = cmp.Or(s.tiles, target.Tiles)
	target.TileBytes = cmp.Or(s.tileBytes, target.TileBytes)
	target.Chips, target.Replicas = s.chips, s.replicas
	return target, target.Validate()
}
