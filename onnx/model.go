// Package onnx is the file format. It loads models into the IR, builds them, and
// reads and writes the files of single values.
//
// Function calls, outer scopes and the differences between opsets all end here:
// a graph from [Model.Graph] holds only the newest form of each operator.
package onnx

import (
	"cmp"
	"io/fs"
	"maps"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/internal/mapfile"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/upgrade"
	"github.com/inlay/inlay/onnx/internal/wire"
)

// Limits bounds what a file may ask for. A field left zero takes its default.
type Limits struct {
	// Nodes counts the nodes of all graphs, with each call of a function inlined.
	// A repeated call also counts one for each KiB of the function.
	Nodes int
	// Rank applies to the tensors and types in the file.
	Rank int
	// Nesting is the depth of subgraphs and function calls together.
	Nesting int
	// Bytes is the memory for what is larger loaded than stored: sparse tensors, those
	// of types narrower than a byte, and the nodes that repeated calls of functions add.
	Bytes int64
}

func (l Limits) orDefaults() Limits {
	return Limits{cmp.Or(l.Nodes, 1<<20), cmp.Or(l.Rank, limit.Rank), cmp.Or(l.Nesting, 64), cmp.Or(l.Bytes, limit.Memory)}
}

// Port is an input or output of a model, as the file declares it.
type Port struct {
	Name string
	Info *ir.Info
}

// Model is a parsed file whose structure has been checked. It is safe for concurrent use.
type Model struct {
	// Source is what errors call the file.
	Source                    string
	IRVersion                 int
	Producer, ProducerVersion string
	// Opsets gives the version of each imported domain. ONNX's own is "".
	Opsets   map[string]int
	Metadata map[string]string
	// Operators counts nodes, in bodies too, with functions inlined.
	Operators map[ir.OpType]int
	// Inputs leaves out those that have an initializer.
	Inputs, Outputs []Port
	// Defaulted lists the inputs that have one. They are weights unless [GraphOptions] overrides them.
	Defaulted []Port

	limits Limits
	// versions is Opsets with the imports that are implied.
	versions  map[string]int
	graph     *wire.GraphProto
	functions map[functionID]*function
	store     *store
	// file is what was parsed.
	file []byte
}

// Open maps a model file, and later its external data. If a file is overwritten before Close,
// its tensors may hold anything, and reading them may fault: see [Model.Check].
func Open(path string, limits Limits) (*Model, error) { return fromPath(path, mapfile.Open, limits) }

// Read is Open, but reads the files into memory and maps nothing.
func Read(path string, limits Limits) (*Model, error) { return fromPath(path, mapfile.Read, limits) }

func fromPath(path string, open func(string) (*mapfile.File, error), limits Limits) (*Model, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	s := &store{mappings: map[string]*mapfile.File{"": file}}
	s.external = func(location string) ([]byte, error) { return s.openBeside(path, location, open) }
	return load(path, file.Data, s, limits)
}

// FromBytes parses a model that has no external data. It keeps data, which must not change.
func FromBytes(data []byte, limits Limits) (*Model, error) {
	return load("model", data, &store{external: noFolder}, limits)
}

// FromFS reads a model, and later its external data, from fsys.
func FromFS(fsys fs.FS, name string, limits Limits) (*Model, error) {
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, err
	}
	return load(name, data, &store{external: readBeside(fsys, name)}, limits)
}

func load(source string, data []byte, s *store, limits Limits) (*Model, error) {
	s.limits = limits.orDefaults()
	m := &Model{Source: source, limits: s.limits, store: s, file: data}
	if err := m.guard(func() error { return m.parse(data) }); err != nil {
		_ = m.Close() // the fault in the file is the one to report
		return nil, errors.WithMessage(err, source)
	}
	return m, nil
}

// guard reads the model's files, and turns a fault in one that has been cut short into an error.
func (m *Model) guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Errorf("internal error: %v", cause)
		}
		err = cmp.Or(m.Check(), err)
	}()
	return read()
}

// Check fails, naming the file, if one that the model has mapped has been overwritten since.
// Whatever was computed from its tensors is then not to be trusted.
func (m *Model) Check() error { return m.store.check() }

func (m *Model) parse(data []byte) error {
	x, err := decode(data, m.limits)
	if err != nil {
		return err
	}
	m.graph, m.IRVersion = x.Graph, intmath.Clamp(x.GetIrVersion())
	m.Producer, m.ProducerVersion = x.GetProducerName(), x.GetProducerVersion()
	m.Metadata, m.Opsets = entries(x.MetadataProps), opsets(x.OpsetImport)
	if len(m.Opsets) == 0 && m.IRVersion < 3 {
		m.Opsets[""] = 1 // such files predate opsets
	}
	m.versions = maps.Clone(m.Opsets)
	if m.versions[opdef.ML] == 0 {
		// Some converters leave the import out, and ONNX Runtime then takes the newest.
		m.versions[opdef.ML], _ = upgrade.Newest(opdef.ML)
	}
	if m.Inputs, err = m.ports("input", fedInputs(m.graph)); err != nil {
		return err
	}
	for _, x := range defaultedInputs(m.graph) {
		// One whose declaration cannot be honoured still serves as a weight.
		if info, err := m.limits.declared(x.Type, declaredDim); err == nil {
			m.Defaulted = append(m.Defaulted, Port{x.GetName(), info})
		}
	}
	if m.Outputs, err = m.ports("output", m.graph.Output); err != nil {
		return err
	}
	if err := m.indexFunctions(x.Functions); err != nil {
		return err
	}
	if err := m.takeCensus(); err != nil {
		return err
	}
	return arrangeClosed(m.graph)
}

func entries(list []*wire.StringStringEntryProto) map[string]string {
	values := map[string]string{}
	for _, entry := range list {
		values[entry.GetKey()] = entry.GetValue()
	}
	return values
}

// Unsupported lists the operators that the model uses and Inlay lacks.
func (m *Model) Unsupported() []ir.OpType {
	types := slices.DeleteFunc(slices.Collect(maps.Keys(m.Operators)), Supported)
	sortTypes(types)
	return types
}

// refusal lists all the operators that keep the model from running.
func (m *Model) refusal(unsupported []ir.OpType) error {
	list := make([]string, len(unsupported))
	for i, t := range unsupported {
		list[i] = t.String() + " (1 node)"
		if n := m.Operators[t]; n != 1 {
			list[i] = t.String() + " (" + strconv.Itoa(n) + " nodes)"
		}
	}
	return errors.New("unsupported operators: " + strings.Join(list, ", ") + opdef.Advice(unsupported))
}

// Release tells the system that data, a tensor's bytes, will not be read soon.
// It stays valid. Bytes that are not mapped from the model's files are left alone.
func (m *Model) Release(data []byte) { m.store.release(data) }

// Close unmaps the files. The constants of the model's graphs must not be read after it.
func (m *Model) Close() error { return m.store.close() }
