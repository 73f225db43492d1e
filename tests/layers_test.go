package tests

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/inlay/inlay"

// layers lists what each part of the module may import, besides its own
// subfolders and the leaves. It is the table in docs/architecture.md.
var layers = map[string][]string{
	"tensor":           {},
	"ir":               {"tensor"},
	"ops":              {"ir"},
	"passes":           {"ops"},
	"onnx":             {"ops"},
	"tile":             {"tensor"},
	"tile/engine":      {"tile"},
	"tile/dynamic":     {"tile", "internal/tilelib"},
	"tile/conv":        {"tile/dynamic"},
	"tile/sparse":      {"tile/conv"},
	"internal/tilelib": {"tile", "tile/conv"},
	"opx":              {"ops", "tile/sparse"},
	"lowering":         {"opx"},
	"devicex":          {"lowering", "passes", "tile/engine"},
	".":                {"devicex", "onnx"},
	"opx/internal":     {"devicex", "onnx"},
	"opx/opxtest":      {"opx/internal"},
	"backend":          {".", "onnx"},
	"cmd":              {".", "onnx"},
}

// layerOf returns the innermost layer that holds a folder, or "" for a leaf such as internal/raw.
func layerOf(folder string) string {
	for ; ; folder = filepath.ToSlash(filepath.Dir(folder)) {
		if _, ok := layers[folder]; ok {
			return folder
		}
		if !strings.Contains(folder, "/") {
			return ""
		}
	}
}

func reachable(layer string, seen []string) []string {
	if slices.Contains(seen, layer) {
		return seen
	}
	seen = append(seen, layer)
	for _, lower := range layers[layer] {
		seen = reachable(lower, seen)
	}
	return seen
}

func TestImportsPointOneWay(t *testing.T) {
	checked := 0
	require.NoError(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		folder, _ := filepath.Rel("..", path)
		layer := layerOf(filepath.ToSlash(folder))
		if err != nil || !entry.IsDir() || layer == "" {
			return err
		}
		p, _ := build.ImportDir(path, 0)
		for _, imported := range p.Imports {
			if rest, ours := strings.CutPrefix(imported, module); ours {
				checked++
				if lower := layerOf(filepath.ToSlash(filepath.Join(".", rest))); lower != "" {
					require.Contains(t, reachable(layer, nil), lower, "%s imports %s", folder, imported)
				}
			}
		}
		return nil
	}))
	require.Greater(t, checked, 50)
}
