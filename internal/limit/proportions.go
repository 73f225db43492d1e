package limit

import "context"

// MemoryProportions are the shares of a tile that plans are tried with, to make a model fit. The first is the default.
var MemoryProportions = [...]float64{0.6, 0.3, 0.15, 0.05}

type noAdvice struct{}

// WithoutAdvice returns a context under which a profile gives no advice, and so compiles only once. It is for a caller that searches itself.
func WithoutAdvice(ctx context.Context) context.Context {
	return context.WithValue(ctx, noAdvice{}, true)
}

// WantsAdvice reports whether ctx is not from [WithoutAdvice].
func WantsAdvice(ctx context.Context) bool { return ctx.Value(noAdvice{}) == nil }
