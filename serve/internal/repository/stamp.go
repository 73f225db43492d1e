package repository

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A Stamp changes when a version's files or settings do.
type Stamp [sha256.Size]byte

// Stamp looks at the files' names, sizes, times and permissions, and at where links lead.
func (v *Version) Stamp() Stamp {
	hash := sha256.New()
	fmt.Fprintln(hash, v.Kind, v.Path, v.config)
	// That reaches a folder of external data, or of one of an embedding's modules.
	const depth = 2
	v.describeFiles(hash, v.folder, depth)
	return Stamp(hash.Sum(nil))
}

func (v *Version) describeFiles(w io.Writer, folder string, depth int) {
	entries, _ := os.ReadDir(folder) // What is missing changes the stamp by its absence.
	for _, entry := range entries {
		if isHidden(entry.Name()) || !strings.HasPrefix(entry.Name(), v.prefix) {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.IsDir():
			if depth > 1 {
				v.describeFiles(w, path, depth-1)
			}
		case v.mayRead(path):
			// Two releases of a model may differ in nothing else, since builds often fix the times of files.
			target, _ := filepath.EvalSymlinks(path)
			fmt.Fprintln(w, path, target, info.Size(), info.ModTime().UnixNano(), info.Mode())
		}
	}
}

var (
	weightsFile = regexp.MustCompile(`\.(onnx|onnx_data(_\d+)?|data|bin)$`)
	textFile    = regexp.MustCompile(`(config|token|modules).*\.json$|\.(jinja|safetensors)$`)
)

// mayRead passes over such files as the server's own log, each line of which would load the model again.
func (v *Version) mayRead(path string) bool {
	name := filepath.Base(path)
	return v.ownsFolder || path == v.Path || weightsFile.MatchString(name) || v.Kind != Tensors && textFile.MatchString(name)
}
