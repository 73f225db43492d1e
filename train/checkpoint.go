package train

import (
	"archive/zip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/inlay/inlay/internal/wholefile"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// A checkpoint is a zip archive, whose members docs/train.md describes.
const (
	checkpointVersion = 1
	manifestMember    = "checkpoint.json"
	modelMember       = "model.onnx"
	dataMember        = modelMember + dataSuffix
)

func masterMember(k int) string { return fmt.Sprintf("masters/%d.pb", k) }
func momentMember(k int) string { return fmt.Sprintf("moments/%d.pb", k) }

// A manifest is what a checkpoint has beside its tensors.
type manifest struct {
	Version int `json:"version"`
	progress
	Seed      uint64    `json:"seed"`
	Optimizer Optimizer `json:"optimizer"`
	Order     order     `json:"order,omitzero"`
	// Variables names the initializers that training changes, and Masters those that the model has only rounded.
	Variables []string `json:"variables"`
	Masters   []string `json:"masters"`
	Moments   []string `json:"moments"`
}

func (s *Session) manifest() *manifest {
	m := &manifest{Version: checkpointVersion, progress: s.progress, Seed: s.options.Seed, Optimizer: s.options.Optimizer, Order: s.order}
	m.Variables = slices.Sorted(slices.Values(s.variables()))
	m.Masters = slices.DeleteFunc(slices.Clone(m.Variables), func(name string) bool {
		return masterType(s.stored[name].Info.DType) == s.stored[name].Info.DType
	})
	m.Moments = append([]string{}, slices.Sorted(maps.Keys(s.programs[stepping].moments))...)
	return m
}

// Checkpoint writes one file, whole or not at all, with all that [Session.Restore] needs to go on as if training had not stopped.
func (s *Session) Checkpoint(ctx context.Context, path string) error {
	if err := s.take(ctx); err != nil {
		return err
	}
	defer s.done()
	return wholefile.Write(path, func(w io.Writer) error {
		archive := &archiveWriter{ctx: ctx, Writer: zip.NewWriter(w)}
		if err := s.fillCheckpoint(ctx, archive); err != nil {
			return err
		}
		return archive.Close()
	})
}

func (s *Session) fillCheckpoint(ctx context.Context, archive *archiveWriter) error {
	m := s.manifest()
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	masters, err := s.values(ctx)
	if err != nil {
		return err
	}
	values, err := s.inStoredTypes(masters)
	if err != nil {
		return err
	}
	file, data, err := s.model.Rewrite(values, dataMember)
	if err != nil {
		return err
	}
	archive.add(manifestMember, text)
	archive.add(modelMember, file...)
	if data != nil {
		archive.add(dataMember, data...)
	}
	for k, name := range m.Masters {
		archive.addTensor(masterMember(k), name, masters[name])
	}
	for k, name := range m.Moments {
		moment, err := s.state.Get(ctx, s.programs[stepping].moments[name])
		if err != nil {
			return err
		}
		archive.addTensor(momentMember(k), name, moment)
	}
	return archive.err
}

// An archiveWriter keeps its first error, and then writes no more.
type archiveWriter struct {
	*zip.Writer
	ctx context.Context
	err error
}

// add does not compress, since weights hardly shrink.
func (a *archiveWriter) add(member string, pieces ...[]byte) {
	if a.err != nil {
		return
	}
	var w io.Writer
	if w, a.err = a.CreateHeader(&zip.FileHeader{Name: member, Method: zip.Store}); a.err == nil {
		a.err = writePieces(a.ctx, w, pieces)
	}
}

func (a *archiveWriter) addTensor(member, name string, t *tensor.Tensor) {
	if a.err != nil {
		return
	}
	var data []byte
	data, a.err = onnx.MarshalValue(name, t)
	a.add(member, data)
}
