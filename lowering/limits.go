package lowering

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
)

// checkLimits refuses an output that is too large by itself, before any Opx plans,
// packs or makes a table for it. That includes a broadcast, since its reader may copy it.
func (t *task) checkLimits() error {
	shared := t.sharedBytes()
	for _, info := range t.context.OutInfo {
		if limit := t.frame.options.RankLimit; limit > 0 && info.Rank() > limit {
			return errors.Errorf("rank %d passes the limit of %d", info.Rank(), limit)
		}
		if size := bytesOf(info); t.frame.options.CheckMemory != nil && size > shared {
			if err := t.frame.options.CheckMemory(size); err != nil {
				return err
			}
		}
	}
	return nil
}

// newBytes adds up the outputs of known size, unless they may be values that exist already.
func (t *task) newBytes() (bytes int) {
	if _, mayPassOn := t.Op.(ir.Polymorphic); mayPassOn {
		return 0
	}
	for _, info := range t.context.OutInfo {
		bytes = intmath.SaturatingAdd(bytes, bytesOf(info))
	}
	return bytes
}

// sharedBytes is the size up to which an output may take no memory of the run's,
// as a view of a mapped weight does.
func (t *task) sharedBytes() (bytes int) {
	_, views := t.Op.(ir.Viewer)
	_, nests := t.Op.(ir.Nester)
	if !views && !nests && slices.ContainsFunc(t.context.InInfo, func(info *ir.Info) bool { return info != nil && info.Const == nil }) {
		return 0
	}
	for _, info := range t.context.InInfo {
		bytes = max(bytes, bytesOf(info))
	}
	return bytes
}

func bytesOf(info *ir.Info) int {
	const stringHeaderBytes = 16
	if info == nil || !info.IsConcrete() {
		return 0
	}
	elements, _ := info.Shape.Len().Int()
	return elements * cmp.Or(info.DType.Size(), stringHeaderBytes)
}
