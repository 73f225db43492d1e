package generate

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/exported"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// The names that both exporters give to inputs and outputs.
const (
	inputIDs      = "input_ids"
	attentionMask = "attention_mask"
	positionIDs   = "position_ids"
	cachePosition = "cache_position"
	logitsToKeep  = "num_logits_to_keep"
	logitsOutput  = "logits"

	inputFeatures = "input_features"
	encoderOutput = "last_hidden_state"
	encoderStates = "encoder_hidden_states"
	encoderMask   = "encoder_attention_mask"
	decoderMask   = "decoder_attention_mask"
)

// A layout is the inputs of a decoder's file, by their roles.
type layout struct {
	path   string
	inputs []onnx.Port
	// caches grow with each token. crossCaches hold the keys and values of the encoder's output, and do not change.
	caches, crossCaches []onnx.Port
}

func readLayout(path string) (*layout, error) {
	model, err := onnx.Open(path, onnx.Limits{})
	if err != nil {
		return nil, err
	}
	defer model.Close()
	l := &layout{path: path, inputs: model.Inputs}
	if !l.has(inputIDs) || !hasPort(model.Outputs, logitsOutput) {
		return nil, errLayout(path, "it does not take %q and give %q", inputIDs, logitsOutput)
	}
	for _, p := range model.Inputs {
		switch p.Name {
		case inputIDs, attentionMask, positionIDs, cachePosition, exported.UseCacheBranch, logitsToKeep, encoderStates, encoderMask, decoderMask:
			continue
		}
		switch {
		case !exported.IsCache(p.Name):
			return nil, errLayout(path, "it has an input %q", p.Name)
		case exported.IsCrossCache(p.Name):
			l.crossCaches = append(l.crossCaches, p)
		case hasPort(model.Outputs, exported.PresentOf(p.Name)):
			l.caches = append(l.caches, p)
		default:
			return nil, errLayout(path, "it has no output %q for input %q", exported.PresentOf(p.Name), p.Name)
		}
	}
	return l, nil
}

func errLayout(path, format string, args ...any) error {
	return errors.Errorf("the layout of %s is not recognised, as %v: %s", path, errors.Errorf(format, args...), exportAdvice)
}

func hasPort(ports []onnx.Port, name string) bool {
	return slices.ContainsFunc(ports, func(p onnx.Port) bool { return p.Name == name })
}

func (l *layout) has(input string) bool { return hasPort(l.inputs, input) }

// takesOneToken reports whether the file fixes the length of input_ids at 1.
func (l *layout) takesOneToken() bool {
	return slices.ContainsFunc(l.inputs, func(p onnx.Port) bool {
		return p.Name == inputIDs && p.Info.Rank() == 2 && p.Info.Shape[1].Is(1)
	})
}

// emptyCaches returns a value of no tokens for each cache, which is [batch, heads, length, head size] or has no heads.
// onnxruntime-genai leaves the head size open, and gives it in its configuration.
func (l *layout) emptyCaches(caches []onnx.Port, headSize int) (map[string]*tensor.Tensor, error) {
	empty := map[string]*tensor.Tensor{}
	for _, p := range caches {
		shape := make([]int, len(p.Info.Shape))
		for axis, size := range p.Info.Shape {
			shape[axis], _ = size.Int()
		}
		length := len(shape) - 2
		if length < 1 || shape[length] != 0 {
			return nil, errLayout(l.path, "cache %q is %v, which cannot grow along its last axis but one", p.Name, p.Info)
		}
		shape[0] = 1
		shape[length+1] = cmp.Or(shape[length+1], headSize)
		if shape[length+1] <= 0 || slices.Contains(shape[:length], 0) {
			return nil, errors.Errorf("%s leaves the sizes of cache %q open, as %v, and no %s gives a head_size: copy that file beside it", l.path, p.Name, p.Info, genaiConfig)
		}
		var err error
		if empty[p.Name], err = tensor.Zeros(p.Info.DType, shape...); err != nil {
			return nil, errors.WithMessagef(err, "%s: cache %q", l.path, p.Name)
		}
	}
	return empty, nil
}
