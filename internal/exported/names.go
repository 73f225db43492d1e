// Package exported has the conventions of Hugging Face Optimum and of onnxruntime-genai's builder: how they name a decoder's inputs, and lay out a folder.
package exported

import "strings"

const (
	// PastPrefix starts the name of each input that is a cache, and PresentPrefix that of its output.
	PastPrefix, PresentPrefix = "past_key_values.", "present."
	// UseCacheBranch is the input that chooses between the halves of a merged decoder.
	UseCacheBranch = "use_cache_branch"
)

// PresentOf names the output for a cache's input.
func PresentOf(past string) string { return PresentPrefix + strings.TrimPrefix(past, PastPrefix) }

// IsCache reports whether an input is a cache of either kind.
func IsCache(input string) bool { return strings.HasPrefix(input, PastPrefix) }

// IsCrossCache reports whether a cache holds the keys or values of an encoder's output, and so does not grow.
func IsCrossCache(cache string) bool { return strings.Contains(cache, ".encoder.") }
