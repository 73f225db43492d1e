package embedding

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/exported"
)

const (
	modulesFile   = "modules.json"
	tokenizerFile = "tokenizer.json"
)

func exists(folder, name string) bool {
	_, err := os.Stat(filepath.Join(folder, name))
	return err == nil
}

func isModelFile(path string) bool { return filepath.Ext(path) == ".onnx" }

// rootOf returns the folder that describes the model. Some repositories have a second tokeniser
// under onnx, so that folder is the root only if the one above it does not list the modules.
func rootOf(path string) (string, error) {
	path, isHub, err := exported.FolderOf(path)
	if err != nil || !isHub || exists(path, modulesFile) {
		return path, err
	}
	if parent := filepath.Join(path, ".."); exists(parent, modulesFile) || !exists(path, tokenizerFile) {
		return parent, nil
	}
	return path, nil
}

// findModel takes model.onnx, or else the only model that there is.
func findModel(path, transformerFolder string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return path, nil
	}
	var found []string
	for _, folder := range []string{path, filepath.Join(path, exported.HubFolder), transformerFolder, filepath.Join(transformerFolder, exported.HubFolder)} {
		entries, _ := os.ReadDir(folder) // The hub's folder need not exist.
		for _, entry := range entries {
			file := filepath.Join(folder, entry.Name())
			if entry.Name() == "model.onnx" {
				return file, nil
			}
			if isModelFile(file) && !slices.Contains(found, file) {
				found = append(found, file)
			}
		}
	}
	switch len(found) {
	case 0:
		return "", errors.Errorf("%s has no model.onnx: make one with `optimum-cli export onnx --task feature-extraction --model %[1]s %s`", path, filepath.Join(path, exported.HubFolder))
	case 1:
		return found[0], nil
	}
	return "", errors.Errorf("%s has several models, so give the path of one: %s", path, strings.Join(found, ", "))
}
