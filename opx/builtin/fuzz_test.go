package builtin_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/models"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

var (
	mutants     = flag.Int("mutants", 2000, "number of spoilt models to try")
	firstMutant = flag.Int("first-mutant", 0, "seed of the first spoilt model")
	mutantRows  = sync.OnceValue(allCases)

	// faultOfOurs matches errors that no model or input should be able to cause.
	faultOfOurs = regexp.MustCompile(`panic:|internal error|its Opx|do not settle|after pass`)
	// drawsLots matches operators whose results differ from run to run.
	drawsLots = regexp.MustCompile(`Random|Bernoulli|Multinomial|Dropout`)
)

const mutantMemory = 4 << 20

// A spoilt model may well ask for endless work.
var mutantLimits = limits{memory: mutantMemory, deadline: time.Second / 4}

func TestSpoiltModelsGiveAnAnswerOrARefusal(t *testing.T) {
	for seed := *firstMutant; seed < *firstMutant+*mutants; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var edits []byte
			if r := rand.New(rand.NewPCG(uint64(seed), 1)); seed%8 == 0 {
				edits = []byte{byte(r.Int()), byte(r.Int()), byte(r.Int())}
			}
			tryMutant(t, uint(seed), uint64(seed), edits)
		})
	}
}

func FuzzLoadAndRun(f *testing.F) {
	for row := range len(mutantRows()) + 1 {
		f.Add(uint(row), uint64(0), []byte(nil))
	}
	f.Fuzz(tryMutant)
}

// tryMutant spoils a row of the table, or the digits model after the last. Each
// three bytes of edits then give a place in the file, and a value to put there.
func tryMutant(t *testing.T, row uint, seed uint64, edits []byte) {
	rows := mutantRows()
	data, inputs, about := slices.Clone(models.Digits), o.Values(o.Random(seed, tensor.Float32, 1, 1, 8, 8)), "digits"
	if row %= uint(len(rows) + 1); int(row) < len(rows) {
		model, values, description := mutator{Rand: rand.New(rand.NewPCG(seed, 0)), Cases: rows}.mutant(t, rows[row])
		var err error
		data, err = model.Bytes()
		require.NoError(t, err)
		inputs, about = values, description
	}
	for ; len(edits) >= 3; edits = edits[3:] {
		data[(int(edits[0])<<8|int(edits[1]))%len(data)] = edits[2]
	}
	t.Log(about)

	want, refusal := watched(t, inputs, mutantLimits, func(ctx context.Context) ([]tensor.Value, error) {
		return runInSession(ctx, data, inputs, mutantMemory)
	})
	t.Log("the host says:", refusal)
	if errors.As(refusal, new(*inlay.InputError)) || outOfMeans(refusal) {
		return
	}
	device, err := tile.TargetNamed("ipu2")
	require.NoError(t, err)
	device.Tiles, device.Threads = 7, 1
	got, err := watched(t, inputs, mutantLimits, func(ctx context.Context) ([]tensor.Value, error) { return runPoisoned(ctx, data, device, inputs) })
	if outOfMeans(err) {
		return
	}
	require.Equal(t, refusal == nil, err == nil, "the host says %v, but the device %v", refusal, err)
	if !drawsLots.Match(data) {
		require.NoError(t, compare.Values(tensor.Sequence(got), tensor.Sequence(want), compare.Tolerance{Relative: 0.02, Absolute: 0.02, Scaled: true}))
	}
}

func outOfMeans(err error) bool {
	return errors.As(err, new(*devicex.LimitError)) || errors.As(err, new(*engine.OutOfMemoryError)) || errors.Is(err, context.DeadlineExceeded)
}

func runInSession(ctx context.Context, data []byte, inputs []tensor.Value, memory int) (outputs []tensor.Value, err error) {
	s, err := inlay.OpenBytes(data, inlay.WithContext(ctx), inlay.WithThreads(2), inlay.WithLimits(inlay.Limits{Memory: memory}))
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if len(s.Inputs()) != len(inputs) {
		return nil, &inlay.InputError{Err: errors.New("the edits changed the number of inputs")}
	}
	named := inlay.Values{}
	for i, p := range s.Inputs() {
		named[p.Name] = inputs[i]
	}
	results, err := s.Run(ctx, named)
	if err != nil {
		return nil, err
	}
	for _, p := range s.Outputs() {
		outputs = append(outputs, results[p.Name])
	}
	return outputs, nil
}

// runPoisoned goes below the Session, to fill memory with garbage and to verify each pass.
func runPoisoned(ctx context.Context, data []byte, target tile.Target, inputs []tensor.Value) ([]tensor.Value, error) {
	model, err := onnx.FromBytes(data, onnx.Limits{Bytes: mutantMemory})
	if err != nil {
		return nil, err
	}
	graph, err := model.Graph(ctx, onnx.GraphOptions{})
	if err != nil {
		return nil, err
	}
	options := devicex.Options{Target: target, MemoryLimit: mutantMemory, Poison: true}
	options.Passes.Verify = true
	d, err := devicex.New(ctx, graph, options)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.Run(ctx, inputs, devicex.RunOptions{})
}
