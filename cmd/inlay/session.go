package main

import (
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/passes"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// sessionFlags are the flags that become options of a Session.
type sessionFlags struct {
	target, partials          string
	tiles, tileBytes, threads int
	memoryProportion          float64
	float16, sparse, noMap    bool
	memoryLimit               int
	disable, dump             []string
	chipFlags
	// warn prints each warning once, however often a command opens a model.
	warn func(warning string)
}

func (f *sessionFlags) register(cmd *cobra.Command, defaultTarget string) {
	var warned sync.Map
	f.warn = func(warning string) {
		if _, again := warned.LoadOrStore(warning, true); !again {
			cmd.PrintErrln("note:", warning)
		}
	}
	flags := cmd.Flags()
	flags.StringVar(&f.target, "target", defaultTarget, "where to run: host, or the simulated ipu1, ipu2 or bow")
	flags.IntVar(&f.tiles, "tiles", 0, "number of tiles of a chip; without --target, implies ipu2")
	flags.IntVar(&f.tileBytes, "tile-bytes", 0, "memory of each tile; without --target, implies ipu2")
	f.registerChips(cmd)
	flags.IntVar(&f.threads, "threads", 0, "cores to use (default all)")
	flags.BoolVar(&f.float16, "float16", false, "convert a float32 model to float16 as it is opened")
	flags.StringVar(&f.partials, "partials", "float32", "type in which a simulated device sums float16 products: float32 or float16")
	flags.Float64Var(&f.memoryProportion, "memory-proportion", 0.6, "share of a tile that a plan may use for temporaries")
	flags.BoolVar(&f.sparse, "sparse", false, "multiply by pruned weights as sparse matrices where that is cheaper")
	flags.BoolVar(&f.noMap, "no-map", false, "read the model's files into memory, so that they may be overwritten meanwhile")
	flags.IntVar(&f.memoryLimit, "memory-limit", 0, "refuse a model or a run that needs more `bytes` (default 16 GiB)")
	flags.StringSliceVar(&f.disable, "disable", nil, "`passes` to leave out, such as fuse,inplace,layout")
	flags.StringSliceVar(&f.dump, "dump", nil, "`passes` after which to print the graph on standard error")
	complete(cmd, "target", "host", "ipu1", "ipu2", "bow")
	complete(cmd, "partials", "float32", "float16")
	complete(cmd, "disable", slices.DeleteFunc(passes.Names(), func(name string) bool { return name == "decompose" })...)
	complete(cmd, "dump", passes.Names()...)
}

func complete(cmd *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func (f *sessionFlags) options(cmd *cobra.Command) ([]inlay.Option, error) {
	partials, known := map[string]tensor.DType{"float32": tensor.Float32, "float16": tensor.Float16}[f.partials]
	switch {
	case !known:
		return nil, wrongCallf("--partials must be float32 or float16, not %q", f.partials)
	case !(f.memoryProportion >= 0 && f.memoryProportion <= 1):
		return nil, wrongCallf("--memory-proportion must be from 0 to 1, not %v", f.memoryProportion)
	case cmd.Flags().Changed("target") && f.target == "host" && f.tileBytes != 0:
		return nil, wrongCallf("--tile-bytes needs a simulated target")
	case cmd.Flags().Changed("target") && f.target == "host" && f.needsDevice():
		return nil, wrongCallf("--chips, --replicas and --micro-batches need a simulated target")
	}
	for flag, n := range map[string]int{
		"tiles": f.tiles, "tile-bytes": f.tileBytes, "threads": f.threads, "memory-limit": f.memoryLimit,
		"chips": f.chips, "replicas": f.replicas, "micro-batches": f.microBatches,
	} {
		if cmd.Flags().Changed(flag) && n < 1 {
			return nil, wrongCallf("--%s must be at least 1, not %d", flag, n)
		}
	}
	if err := checkPasses(slices.Concat(f.disable, f.dump)...); err != nil {
		return nil, err
	}
	options, err := f.chipOptions()
	if err != nil {
		return nil, err
	}
	options = append(options,
		inlay.WithContext(cmd.Context()), inlay.WithTiles(f.tiles), inlay.WithTileBytes(f.tileBytes), inlay.WithThreads(f.threads),
		inlay.WithPartials(partials), inlay.WithWarnings(f.warn), inlay.WithMemoryProportion(f.memoryProportion),
		inlay.WithoutPasses(f.disable...), inlay.WithDump(cmd.ErrOrStderr(), f.dump...), inlay.WithLimits(inlay.Limits{Memory: f.memoryLimit}),
	)
	if cmd.Flags().Changed("target") || f.tiles == 0 && f.tileBytes == 0 && !f.needsDevice() {
		if _, err := tile.TargetNamed(f.target); err != nil {
			return nil, wrongCall{err}
		}
		options = append(options, inlay.WithTarget(f.target))
		collectSooner(f.target)
	}
	if f.noMap {
		options = append(options, inlay.WithoutMapping())
	}
	if f.float16 {
		options = append(options, inlay.WithFloat16())
	}
	if f.sparse {
		options = append(options, inlay.WithSparse())
	}
	return options, nil
}

// collectSooner serves simulated targets. Their heap is mostly weights, which cost
// nothing to scan, so letting it double between collections would only waste memory.
func collectSooner(target string) {
	const percent = 60
	if target != "host" && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func (f *sessionFlags) open(cmd *cobra.Command, path string, more ...inlay.Option) (*inlay.Session, error) {
	options, err := f.options(cmd)
	if err != nil {
		return nil, err
	}
	return inlay.Open(path, append(options, more...)...)
}

func (f *sessionFlags) openModel(cmd *cobra.Command, path string, more ...inlay.Option) (openModel, error) {
	s, err := f.open(cmd, path, more...)
	return openModel{s, f, path}, err
}

func checkPasses(names ...string) error {
	known := passes.Names()
	for _, name := range names {
		if !slices.Contains(known, name) {
			return wrongCallf("there is no pass %q; the passes are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}
