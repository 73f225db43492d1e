package inlay

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// An adviser says what to try for a model that does not fit. It promises a fit only where it has compiled one.
type adviser struct {
	*Profile
	session *Session
	measure func(proportion *float64) (*Profile, error)
}

func (a *adviser) say(format string, args ...any) {
	a.Advice = append(a.Advice, fmt.Sprintf(format, args...))
}

func (a *adviser) advise() {
	resident := 0
	for _, m := range a.Memory {
		resident += m.Weights + m.State
	}
	least := intmath.CeilDiv(resident, a.TileBytes)
	lacksRoom := least > len(a.Memory)
	switch {
	case lacksRoom && len(a.Memory) > a.Tiles:
		// Another placement may hold fewer copies of a weight that several nodes read.
		a.say("As they are placed, the weights and state alone need %d tiles of this size, and a run needs more, but --chips gives %d.", least, len(a.Memory))
	case lacksRoom:
		a.say("The weights and state alone need %d tiles of this size, and a run needs more, so nothing fits on these %d.", least, len(a.Memory))
	case a.tryProportions():
		return
	default:
		a.adviseOnBatch()
	}
	if a.session.hasFloat32Products {
		a.say("--float16 halves the float32 weights and activations.")
	}
	a.adviseOnDevice()
}

// tryProportions reports whether a lower memory proportion makes the model fit.
func (a *adviser) tryProportions() bool {
	latest, proportion := a.Profile, limit.MemoryProportions[0]
	if chosen := a.session.settings.opx.MemoryProportion; chosen != nil {
		proportion = *chosen
	}
	for _, lower := range limit.MemoryProportions {
		if lower >= proportion {
			continue
		}
		// Plans take no more than their proportion if they can help it, so they cannot give up more.
		if float64(latest.MaxTileBytes-a.TileBytes) > proportion*float64(a.TileBytes) {
			break
		}
		trial, err := a.measure(&lower)
		if err != nil {
			return false // the profile that was asked for stands
		}
		if trial.Fits {
			a.FittingProportion = lower
			a.say("It fits with --memory-proportion %v, and a run then takes %.3g ms.", lower, trial.Milliseconds)
			return true
		}
		latest, proportion = trial, lower
	}
	if latest != a.Profile {
		a.say("It does not fit with --memory-proportion %v either: the fullest tile then needs %d bytes.", proportion, latest.MaxTileBytes)
	}
	return false
}

func (a *adviser) adviseOnBatch() {
	fullest := a.Memory[a.Fullest[0].Tile]
	rows := intmath.CeilDiv(a.Items, a.MicroBatches*a.Replicas)
	if rows == 1 || fullest.Weights+fullest.State+fullest.Code > a.TileBytes || !a.hasOpenBatch() {
		return
	}
	a.say("A chip works on %d items at a time. Fewer take less memory: give a smaller batch with --shape, and inlay fit finds the largest that fits, if one does.", rows)
}

func (a *adviser) hasOpenBatch() bool {
	var declared []*ir.Info
	for _, p := range a.session.inputs {
		declared = append(declared, p.Type)
	}
	for i, axis := range batch.Axes(declared) {
		if axis >= 0 {
			return !declared[i].Ranked || !declared[i].Shape[axis:axis+1].IsConcrete()
		}
	}
	return false
}

func (a *adviser) adviseOnDevice() {
	real, _ := tile.TargetNamed(a.Target) // a Session's target has one of the names
	if a.Tiles < real.Tiles {
		a.say("A real chip has %d tiles. inlay fit --find tiles finds how many --tiles it takes.", real.Tiles)
	}
	if a.TileBytes < real.TileBytes {
		a.say("A real tile has %d bytes, which --tile-bytes gives.", real.TileBytes)
	}
	tooLarge := slices.IndexFunc(a.Peak, func(x Allocation) bool { return x.Kind == "weights" && x.Bytes > a.Tiles*a.TileBytes })
	switch {
	case tooLarge >= 0:
		a.say("%q alone is larger than a chip, and --chips does not split an operator.", a.Peak[tooLarge].Name)
	case a.session.isPlaced && !slices.ContainsFunc(a.Chips, func(c ChipProfile) bool { return c.Fits }):
		a.say("Every chip is too full. Leave the placement to Inlay: drop --place, and give --disable place. inlay fit --find chips finds how many chips it takes, if any number does.")
	case a.session.isPlaced:
		a.say("Chip %d is the fullest. Move nodes off it with --place, or leave the placement to Inlay: drop --place, and give --disable place.", a.Fullest[0].Tile/a.Tiles)
	default:
		a.say("More --chips share out the weights. inlay fit --find chips finds how many it takes, if any number does.")
	}
}

// describeGraph notes what advice depends on.
func (s *Session) describeGraph(g *ir.Graph) {
	s.hasFloat32Products = !s.settings.float16 && hasProduct(g, tensor.Float32)
	s.isPlaced = slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Place != nil })
}
