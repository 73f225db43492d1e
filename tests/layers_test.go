package tests

import (
	"go/build"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/inlay/inlay"

// layerRows gives each entry of the table in docs/architecture.md its row, counted from
// the top. Since imports must go to a later row, the table can allow no cycle.
func layerRows(t *testing.T) map[string]int {
	doc, err := os.ReadFile("../docs/architecture.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(doc), "## Layers")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := map[string]int{}
	for row, cell := range regexp.MustCompile("(?m)^\\| `([^|]*)` \\|").FindAllStringSubmatch(section, -1) {
		for entry := range strings.SplitSeq(cell[1], "`, `") {
			require.NotContains(t, rows, entry)
			rows[entry] = row
		}
	}
	return rows
}

// ownImports lists what each package of the module imports from it, for any platform, outside its tests.
func ownImports(t *testing.T) map[string][]string {
	everyFile := build.Default
	everyFile.UseAllFiles = true
	imports := map[string][]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(".."), ".", func(folder string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		_, noModule := os.Stat(filepath.Join("..", folder, "go.mod"))
		if folder != "." && (noModule == nil || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		p, _ := everyFile.ImportDir(filepath.Join("..", folder), 0)
		if len(p.GoFiles) == 0 {
			return nil
		}
		imports[folder] = nil
		for _, imported := range p.Imports {
			if rest, ours := strings.CutPrefix(imported, module); ours {
				imports[folder] = append(imports[folder], path.Join(".", rest))
			}
		}
		return nil
	}))
	return imports
}

func TestImportsPointDownTheTableOfLayers(t *testing.T) {
	rows, used := layerRows(t), map[string]bool{}
	entryOf := func(folder string) string {
		if _, listed := rows[folder]; listed {
			return folder
		}
		return path.Dir(folder) + "/*"
	}
	for folder, imports := range ownImports(t) {
		entry := entryOf(folder)
		used[entry] = true
		if !assert.Contains(t, rows, entry, "%s is not in the table", folder) {
			continue
		}
		for _, imported := range imports {
			lower := entryOf(imported)
			assert.True(t, lower == entry || rows[lower] > rows[entry], "%s imports %s, which is not below it", folder, imported)
		}
	}
	for entry := range rows {
		assert.True(t, used[entry], "the table lists %s, which is no package", entry)
	}
}

func TestTheFrontEndKnowsNothingOfTiles(t *testing.T) {
	imports := ownImports(t)
	for queue := []string{"ops", "onnx", "passes"}; len(queue) > 0; queue = queue[1:] {
		require.Contains(t, imports, queue[0])
		require.NotEqual(t, "tile", queue[0])
		queue = append(queue, imports[queue[0]]...)
		imports[queue[0]] = nil
	}
}
