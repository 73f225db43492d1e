package openai

import (
	"encoding/json"
	"math"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inlay/inlay/embedding"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/serve/internal/protocol"
)

const (
	// mostTexts is OpenAI's own limit.
	mostTexts = 2048
	// longestText is in bytes. A text is encoded whole before it is cut, and nothing can stop that.
	longestText = 1 << 20
)

// Embeddings is a request for vectors.
type Embeddings struct {
	Model string
	Texts []string

	asBase64   bool
	dimensions *int
}

// DecodeEmbeddings reads a body.
func DecodeEmbeddings(body []byte) (*Embeddings, error) {
	var r struct {
		Model          string          `json:"model"`
		Input          json.RawMessage `json:"input"`
		EncodingFormat string          `json:"encoding_format"`
		Dimensions     *int            `json:"dimensions"`
	}
	if err := protocol.DecodeJSON(body, &r); err != nil {
		return nil, err
	}
	texts, err := stringsOf("input", r.Input, mostTexts)
	switch {
	case err != nil:
		return nil, protocol.Invalid("%v", err)
	case len(texts) == 0:
		return nil, protocol.Invalid("input must have at least one text")
	case slices.ContainsFunc(texts, isTooLong):
		return nil, protocol.Invalid("input[%d] has more than %d bytes, which is the limit", slices.IndexFunc(texts, isTooLong), longestText)
	case !slices.Contains([]string{"", "float", "base64"}, r.EncodingFormat):
		return nil, protocol.Invalid("encoding_format must be float or base64, not %.40q", r.EncodingFormat)
	}
	return &Embeddings{Model: r.Model, Texts: texts, asBase64: r.EncodingFormat == "base64", dimensions: r.Dimensions}, nil
}

func isTooLong(text string) bool { return len(text) > longestText }

// Answer holds an embedding for each text.
func (e *Embeddings) Answer(model string, embeddings []embedding.Embedding) (any, error) {
	items, tokens := make([]object, len(embeddings)), 0
	for i, one := range embeddings {
		if e.dimensions != nil && *e.dimensions != len(one.Vector) {
			return nil, protocol.Invalid("dimensions is %d, but the model's vectors have %d, and are not cut", *e.dimensions, len(one.Vector))
		}
		if slices.ContainsFunc(one.Vector, isNotFinite) {
			return nil, status.Errorf(codes.Internal, "the vector for input[%d] is not finite", i)
		}
		var vector any = one.Vector
		if e.asBase64 {
			vector = raw.Bytes(one.Vector)
		}
		items[i] = object{"object": "embedding", "index": i, "embedding": vector}
		tokens += one.Tokens
	}
	return object{"object": "list", "model": model, "data": items, "usage": object{"prompt_tokens": tokens, "total_tokens": tokens}}, nil
}

func isNotFinite(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }
