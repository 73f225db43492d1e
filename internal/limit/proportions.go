package limit

// MemoryProportions are the shares of a tile that plans are tried with, to make a model fit. The first is the default.
var MemoryProportions = [...]float64{0.6, 0.3, 0.15, 0.05}
