package lmtest

import (
	"encoding/binary"
	"math"

	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// The further ids of a speech model. As in Whisper, the end comes after all text, and the timestamps last.
const (
	SpeechEnd = Vocabulary + iota
	English
	French
	Transcribe
	NoTimestamps
	// Timestamp is the first of those of a window, which are 20 ms apart.
	Timestamp
	speechVocabulary = Timestamp + windowFrames/2 + 1
)

// A window is one second.
const sampleRate, windowFrames, melBins, speechContext = 16000, 100, 8, 24

// Listener is a speech model that says one script for a window that begins with silence, and another for one that
// begins with sound. A script has the tokens that follow Start, those of the prompt included, and then SpeechEnd is implied.
func Listener(silence, sound []int64) Folder {
	table := make([]float32, 2*speechContext*speechVocabulary)
	for row := range 2 * speechContext {
		script, position, id := [][]int64{silence, sound}[row/speechContext], row%speechContext, SpeechEnd
		if position < len(script) {
			id = int(script[position])
		}
		table[row*speechVocabulary+id] = 20
	}

	encoder := newGraph(onnx.NewBuilder(), variant{}, "")
	features := encoder.Input("input_features", tensor.Float32, "batch", melBins, windowFrames)
	frame := encoder.Node("Gather", onnx.Attributes{"axis": 2}, features, encoder.number(5))
	encoder.NodeTo([]string{"last_hidden_state"}, "ReduceMax", onnx.Attributes{"keepdims": 0}, frame)
	encoder.Output("last_hidden_state", tensor.Float32)

	decoder := newGraph(onnx.NewBuilder(), variant{}, "")
	ids, level := decoder.Input("input_ids", tensor.Int64, "batch", "count"), decoder.Input("encoder_hidden_states", tensor.Float32)
	hasSound := decoder.cast(decoder.Node("Greater", nil, level, decoder.constant("quiet", tensor.Scalar[float32](0.5))), tensor.Int64)
	script := decoder.Node("Gather", nil, decoder.constant("scripts", must(tensor.New(table, 2, 1, speechContext, speechVocabulary))), hasSound)
	decoder.NodeTo([]string{"logits"}, "Gather", onnx.Attributes{"axis": 1}, script, decoder.upTo(decoder.length(ids)))
	decoder.Output("logits", tensor.Float32, "batch", "count", speechVocabulary)

	return Folder{
		"encoder_model.onnx": must(encoder.Bytes()),
		"decoder_model.onnx": must(decoder.Bytes()),
		"tokenizer.json":     tokenizerFile("<|endoftext|>", "<|en|>", "<|fr|>", "<|transcribe|>", "<|notimestamps|>", "<|0.00|>"),
		"config.json":        marshal(object{"max_target_positions": speechContext}),
		"generation_config.json": marshal(object{
			"eos_token_id": SpeechEnd, "decoder_start_token_id": Start, "no_timestamps_token_id": NoTimestamps, "max_initial_timestamp_index": 5,
			"lang_to_id": object{"<|en|>": English, "<|fr|>": French}, "task_to_id": object{"transcribe": Transcribe},
		}),
		"preprocessor_config.json": marshal(object{
			"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": melBins, "sampling_rate": sampleRate, "chunk_length": 1, "hop_length": 160, "n_fft": 400,
		}),
	}
}

// Recording is a WAV file of some seconds, in which a tone sounds from one time to another.
func Recording(seconds, from, to float64) []byte {
	const rate = 8000
	samples := make([]int16, int(seconds*rate))
	for i := int(from * rate); i < int(to*rate); i++ {
		samples[i] = int16(math.MaxInt16 / 2 * math.Sin(float64(i)))
	}
	size := uint32(2 * len(samples))
	var file []byte
	for _, field := range []any{
		[]byte("RIFF"), 36 + size, []byte("WAVEfmt "), uint32(16), []uint16{1, 1}, []uint32{rate, 2 * rate}, []uint16{2, 16}, []byte("data"), size, samples,
	} {
		file = must(binary.Append(file, binary.LittleEndian, field))
	}
	return file
}
