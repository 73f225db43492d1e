package inlay

import (
	"fmt"

	"github.com/inlay/inlay/internal/intmath"
)

func (p *Profile) advise() {
	say := func(format string, args ...any) { p.Advice = append(p.Advice, fmt.Sprintf(format, args...)) }
	tilesFor := func(bytes int) int { return intmath.CeilDiv(bytes, p.TileBytes) }
	resident := 0
	for _, m := range p.Memory {
		resident += m.Weights + m.State
	}
	if tilesFor(resident) > p.Tiles {
		say("The weights and state alone need %d tiles of this size, so no plan can fit. Use more or larger tiles, or narrower weights.", tilesFor(resident))
		return
	}
	fullest := p.Memory[p.Fullest[0].Tile]
	if fullest.Total()-fullest.Temporaries <= p.TileBytes {
		say("Temporaries are what tips tile %d over. A lower memory proportion makes plans use fewer, and take longer.", p.Fullest[0].Tile)
	}
	if tilesFor(p.TotalBytes) > p.Tiles {
		say("Even if spread evenly, the peak needs %d tiles. Use a smaller batch or shorter inputs, or more tiles.", tilesFor(p.TotalBytes))
	} else {
		say("The peak would fill %d%% of the device if spread evenly. A smaller batch or more tiles would thin out %q.",
			100*p.TotalBytes/(p.Tiles*p.TileBytes), p.Fullest[0].Contents[0].Name)
	}
}
