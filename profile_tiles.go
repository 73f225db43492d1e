package inlay

import (
	"github.com/inlay/inlay/tile/engine"
)

// tileDetail is what a profile knows of single tiles. It is too large for the JSON form.
type tileDetail struct {
	holdings []engine.Holding
	// computing has an entry for each step.
	computing []engine.TileSet
}

// Contents returns what a simulated tile holds when it is fullest, largest first. Tiles are
// numbered as in Memory. It is empty on the host, and for a profile that was read from JSON.
func (p *Profile) Contents(tile int) []Allocation {
	var parts []engine.Allocation
	for i := range p.detail.holdings {
		if part := p.detail.holdings[i].On(tile); part.Bytes > 0 {
			parts = append(parts, part)
		}
	}
	return allocations(parts)
}

// TilesOf returns the simulated tiles that run a vertex in one of the Steps, in order.
// It is empty on the host, and for a profile that was read from JSON.
func (p *Profile) TilesOf(step int) []int {
	if step < 0 || step >= len(p.detail.computing) {
		return nil
	}
	return p.detail.computing[step].List()
}
