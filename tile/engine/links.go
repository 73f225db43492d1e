package engine

import (
	"math"

	"github.com/inlay/inlay/tile"
)

// A crossing is the way from a chip to another, which may be of the replica so many further on.
type crossing struct {
	from, to, shift int
}

// A link joins two neighbours in one direction. Chips form a ladder: 2k and 2k+1 are a rung, and k and k+2 share a rail.
type link struct {
	from, to int
}

func (l link) isRung() bool { return l.from/2 == l.to/2 }

// route adds bytes to the links between two chips: along the rail, and then across.
func route(loads map[link]int64, from, to int, bytes int64) {
	for from != to {
		next := to
		if from/2 < to/2 {
			next = from + 2
		} else if from/2 > to/2 {
			next = from - 2
		}
		loads[link{from, next}] += bytes
		from = next
	}
}

// linkCycles is how long the busiest link takes when all replicas make the same crossings at once.
func linkCycles(target *tile.Target, crossings map[crossing]int64) int64 {
	chips, replicas := target.ChipCount(), target.ReplicaCount()
	loads := map[link]int64{}
	for way, bytes := range crossings {
		for sender := range replicas {
			receiver := (sender + way.shift) % replicas
			route(loads, sender*chips+way.from, receiver*chips+way.to, bytes)
		}
	}
	seconds := 0.0
	for l, bytes := range loads {
		rate := target.RailRate
		if l.isRung() {
			rate = target.RungRate
		}
		seconds = max(seconds, float64(bytes)/rate)
	}
	return cyclesIn(target, seconds)
}

func cyclesIn(target *tile.Target, seconds float64) int64 {
	return int64(math.Round(seconds * target.ClockHz))
}
