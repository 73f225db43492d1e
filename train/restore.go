package train

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// Restore goes back to a [Session.Checkpoint]: its weights, its optimizer with the rates and moments, its step, loss scale and seed.
// The Session must have the same model, trained tensors and algorithm, but may have another device. A checkpoint that is refused changes nothing.
func (s *Session) Restore(ctx context.Context, path string) error {
	if err := s.take(ctx); err != nil {
		return err
	}
	defer s.done()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.WithMessagef(s.restore(ctx, file), "checkpoint %s", path)
}

func (s *Session) restore(ctx context.Context, file *os.File) error {
	archive, err := openArchive(file)
	if err != nil {
		return err
	}
	m, err := archive.readManifest()
	if err != nil {
		return err
	}
	if err := s.checkManifest(m); err != nil {
		return err
	}
	state, err := s.readState(ctx, archive, m)
	if err != nil {
		return err
	}
	s.fetched = nil
	if err := s.setState(ctx, state); err != nil {
		return err
	}
	if s.options.Seed != 0 && s.options.Seed != m.Seed {
		s.warn("the checkpoint's seed, %d, is used in the place of %d", m.Seed, s.options.Seed)
	}
	scale := 0.0
	if s.programs[stepping].isScaled {
		scale = cmp.Or(m.LossScale, s.progress.LossScale)
	}
	s.progress, s.order, s.options.Seed, s.options.Optimizer = m.progress, m.Order, m.Seed, m.Optimizer
	s.progress.LossScale = scale
	return nil
}

func (s *Session) checkManifest(m *manifest) error {
	own := s.manifest()
	if name, found := firstMissing(m.Variables, own.Variables); found {
		if s.stored[name] == nil {
			return errors.Errorf("it is of another model: it trains %q, which this one lacks", name)
		}
		return errors.Errorf("it trains %q, which is frozen here: choose the same tensors as before", name)
	}
	if name, found := firstMissing(own.Variables, m.Variables); found {
		return errors.Errorf("it does not train %q, which is trained here: choose the same model and tensors as before", name)
	}
	if m.Optimizer.Algorithm != own.Optimizer.Algorithm {
		return errors.Errorf("its optimizer is %s, but here it is %s", m.Optimizer.Algorithm, own.Optimizer.Algorithm)
	}
	if err := cmp.Or(m.Optimizer.check(), s.checkFits(&m.Optimizer)); err != nil {
		return errors.WithMessage(err, "its optimizer does not fit")
	}
	if !slices.Equal(m.Moments, own.Moments) {
		return errors.Errorf("its optimizer keeps %d tensors, but here it keeps %d: give the same momentum and loss as before", len(m.Moments), len(own.Moments))
	}
	if !slices.Equal(m.Masters, own.Masters) {
		return errAnotherModel
	}
	return nil
}

var errAnotherModel = errors.New("it is of another model: the graphs, or the tensors that are not trained, differ")

// firstMissing returns a name that a sorted list lacks.
func firstMissing(names, sorted []string) (string, bool) {
	for _, name := range names {
		if _, found := slices.BinarySearch(sorted, name); !found {
			return name, true
		}
	}
	return "", false
}

// readState returns the value of each input of the step that a checkpoint settles.
func (s *Session) readState(ctx context.Context, archive archiveReader, m *manifest) (map[string]*tensor.Tensor, error) {
	values, err := s.readVariables(ctx, archive, m.Variables)
	if err != nil {
		return nil, err
	}
	p, state := s.programs[stepping], map[string]*tensor.Tensor{}
	for name, value := range values {
		state[p.variables[name]] = value
	}
	for k, name := range m.Masters {
		if state[p.variables[name]], err = archive.readTensor(masterMember(k), name, values[name]); err != nil {
			return nil, err
		}
	}
	for k, name := range m.Moments {
		if state[p.moments[name]], err = archive.readTensor(momentMember(k), name, values[weightOfMoment(name)]); err != nil {
			return nil, err
		}
	}
	return state, ctx.Err()
}

func weightOfMoment(name string) string { return name[:strings.LastIndex(name, "/")] }

// readVariables takes them from the checkpoint's model, which must be the Session's in all else.
func (s *Session) readVariables(ctx context.Context, archive archiveReader, names []string) (map[string]*tensor.Tensor, error) {
	model, err := onnx.FromFS(archive, modelMember, onnx.Limits{})
	if err != nil {
		return nil, err
	}
	defer model.Close()
	g, err := model.Graph(ctx, onnx.GraphOptions{Outputs: []string{s.options.Output}})
	if err != nil {
		return nil, err
	}
	stored, values := storedValues(g, names), map[string]*tensor.Tensor{}
	for _, name := range names {
		if stored[name] == nil {
			return nil, errAnotherModel
		}
		values[name] = stored[name].Info.Const
	}
	seed := maphash.MakeSeed()
	theirs, err := digest(ctx, seed, model, values)
	if err != nil {
		return nil, err
	}
	if ours, err := digest(ctx, seed, s.model, values); err != nil || ours != theirs {
		return nil, cmp.Or(ctx.Err(), errAnotherModel)
	}
	return values, nil
}

// digest sums up the files that a model would be saved as.
func digest(ctx context.Context, seed maphash.Seed, model *onnx.Model, values map[string]*tensor.Tensor) (uint64, error) {
	file, data, err := model.Rewrite(values, dataMember)
	if err != nil {
		return 0, err
	}
	var hash maphash.Hash
	hash.SetSeed(seed)
	err = writePieces(ctx, &hash, slices.Concat(file, data))
	return hash.Sum64(), err
}

// An archiveReader is a checkpoint's members.
type archiveReader struct{ *zip.Reader }

func openArchive(file *os.File) (archiveReader, error) {
	stat, err := file.Stat()
	if err != nil {
		return archiveReader{}, err
	}
	archive, err := zip.NewReader(file, stat.Size())
	if err == nil {
		return archiveReader{archive}, checkSizes(archive, uint64(stat.Size()))
	}
	if !errors.Is(err, zip.ErrFormat) {
		return archiveReader{}, err
	}
	const signature = "PK\x03\x04"
	start := make([]byte, len(signature))
	if n, _ := file.ReadAt(start, 0); string(start[:n]) == signature[:n] {
		return archiveReader{}, errors.Errorf("it is truncated or damaged: it ends after %d bytes, without its list of members", stat.Size())
	}
	return archiveReader{}, errors.New("it is no checkpoint; a saved model is opened, not restored")
}

// checkSizes bounds the memory of all members together by the file's size, since they could overlap.
func checkSizes(archive *zip.Reader, left uint64) error {
	for _, member := range archive.File {
		if member.UncompressedSize64 > left {
			return errors.New("it is damaged, compressed, or no checkpoint: its members are larger than the file")
		}
		left -= member.UncompressedSize64
	}
	return nil
}

// ReadFile implements [fs.ReadFileFS], and checks the member's sum.
func (a archiveReader) ReadFile(member string) ([]byte, error) {
	file, err := a.Open(member)
	if err != nil {
		return nil, errors.Errorf("it is damaged, or no checkpoint: it has no member %s", member)
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, stat.Size())
	if _, err = io.ReadFull(file, data); err == nil {
		_, err = io.Copy(io.Discard, file) // The sum is checked at the end.
	}
	return data, errors.WithMessagef(err, "it is damaged: member %s", member)
}

var _ fs.ReadFileFS = archiveReader{}

func (a archiveReader) readManifest() (*manifest, error) {
	text, err := a.ReadFile(manifestMember)
	if err != nil {
		return nil, err
	}
	// A newer version may have fields of other types, which spoil the rest but not its number.
	m := &manifest{}
	err = json.Unmarshal(text, m)
	switch {
	case m.Version > checkpointVersion:
		return nil, errors.Errorf("its format has version %d, but this Inlay reads only up to %d: use a newer one", m.Version, checkpointVersion)
	case err != nil:
		return nil, errors.WithMessagef(err, "it is damaged: member %s", manifestMember)
	case m.Version < 1 || m.Updates < 0 || m.Steps < m.Updates || m.SteadySteps < 0 || !isRate(m.LossScale):
		return nil, errors.Errorf("it is damaged: member %s has an impossible version, count or loss scale", manifestMember)
	}
	return m, nil
}

// readTensor reads one that has a weight's shape, and its master type.
func (a archiveReader) readTensor(member, name string, weight *tensor.Tensor) (*tensor.Tensor, error) {
	data, err := a.ReadFile(member)
	if err != nil {
		return nil, err
	}
	named, value, err := onnx.UnmarshalValue(data, ir.KindTensor)
	if err != nil {
		return nil, errors.WithMessagef(err, "it is damaged: member %s", member)
	}
	t := value.(*tensor.Tensor)
	if named != name || t.DType() != masterType(weight.DType()) || !slices.Equal(t.Shape(), weight.Shape()) {
		return nil, errors.Errorf("it is damaged: member %s holds %q, %v, which does not fit %q", member, named, t, name)
	}
	return t, nil
}
