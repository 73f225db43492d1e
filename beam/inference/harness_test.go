package inference

import (
	"reflect"
	"strconv"
	"sync"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/lmtest"
)

func TestMain(m *testing.M) {
	beam.RegisterType(reflect.TypeFor[sourceFn]())
	beam.RegisterType(reflect.TypeFor[sinkFn]())
	beam.Init()
	log.SetupLogging("error", "text")
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Prism's workers run in this process, so DoFns reach a test's lists through their numbers here.
var lists = struct {
	sync.Mutex
	all []any
}{}

func addList(list any) int {
	lists.Lock()
	defer lists.Unlock()
	lists.all = append(lists.all, list)
	return len(lists.all) - 1
}

type sourceFn struct{ List int }

func (f *sourceFn) ProcessElement(_ []byte, emit func(beam.EventTime, string, beam.Y)) {
	lists.Lock()
	values := reflect.ValueOf(lists.all[f.List])
	lists.Unlock()
	for i := range values.Len() {
		emit(beam.EventTime(1000*i), strconv.Itoa(i), values.Index(i).Interface())
	}
}

// source gives value i the key i and the time of i seconds, all in one bundle.
func source[V any](s beam.Scope, values ...V) beam.PCollection {
	return beam.ParDo(s, &sourceFn{addList(values)}, beam.Impulse(s), beam.TypeDefinition{Var: beam.YType, T: reflect.TypeFor[V]()})
}

type seen struct {
	origin origin
	value  any
}

type sinkFn struct{ List int }

func (f *sinkFn) ProcessElement(pane beam.PaneInfo, window beam.Window, timestamp beam.EventTime, key beam.X, value beam.Y) {
	lists.Lock()
	defer lists.Unlock()
	list := lists.all[f.List].(*[]seen)
	*list = append(*list, seen{origin{key, window, pane, timestamp}, value})
}

// sink returns a list that has the elements once the pipeline has run.
func sink(s beam.Scope, elements beam.PCollection) *[]seen {
	list := new([]seen)
	beam.ParDo0(s, &sinkFn{addList(list)}, elements)
	return list
}

// byKey also checks that no key came twice.
func byKey[V any](t *testing.T, list *[]seen) map[string]V {
	values := map[string]V{}
	for _, element := range *list {
		key := element.origin.key.(string)
		require.NotContains(t, values, key)
		values[key] = element.value.(V)
	}
	return values
}

// execute runs a pipeline and returns its counters.
func execute(t *testing.T, p *beam.Pipeline) map[string]int64 {
	result, err := prism.Execute(t.Context(), p)
	require.NoError(t, err)
	totals := map[string]int64{}
	for _, counter := range result.Metrics().AllMetrics().Counters() {
		if counter.Namespace() == namespace && counter.Result() != 0 {
			totals[counter.Name()] += counter.Result()
		}
	}
	return totals
}

func write(t *testing.T, files lmtest.Folder) string {
	folder := t.TempDir()
	require.NoError(t, files.Write(folder))
	return folder
}
