// Package repository finds the models in a file, a folder or a Triton repository.
package repository

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/exported"
	pb "github.com/inlay/inlay/serve/internal/inferencepb"
)

const (
	extension = ".onnx"
	usualFile = "model" + extension
	// soleVersion is that of a model without folders for its versions.
	soleVersion = 1
)

// A Model is what the files say of one model. If Err is set, only its name can be relied on.
type Model struct {
	Name string
	// Config is nil if there is no config.pbtxt.
	Config *pb.ModelConfig
	// Versions has those that may be served, newest first. The first Wanted that load should be.
	Versions []Version
	Wanted   int
	Err      error
}

// A Repository is a path that holds one model or several.
type Repository struct {
	path string
	// isModel is settled once, so that files that appear later do not rename what is being served.
	isModel bool
}

// Open looks at how a path is laid out.
func Open(path string) (*Repository, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	r := &Repository{path: path}
	if !info.IsDir() || isDescribed(path) || hasFilledVersion(path) {
		r.isModel = true
		return r, nil
	}
	models, err := r.Scan()
	r.isModel = len(models) == 1 && (exists(path, usualFile) || len(modelFilesIn(filepath.Join(path, exported.HubFolder))) > 0)
	return r, err
}

// Scan lists the models as they now are, by name.
func (r *Repository) Scan() ([]Model, error) {
	if r.isModel {
		info, err := os.Stat(r.path)
		if err != nil {
			return nil, err
		}
		return []Model{read(r.path, info.IsDir())}, nil
	}
	entries, err := os.ReadDir(r.path)
	if err != nil {
		return nil, err
	}
	var models []Model
	for _, entry := range entries {
		path := filepath.Join(r.path, entry.Name())
		info, err := os.Stat(path)
		if err != nil || isHidden(entry.Name()) || !holdsModel(path, info.IsDir()) {
			continue
		}
		m := read(path, info.IsDir())
		if twin := slices.IndexFunc(models, func(other Model) bool { return other.Name == m.Name }); twin >= 0 {
			models[twin].Err = errors.Errorf("%s has both a file and a folder for the model %q", r.path, m.Name)
			continue
		}
		models = append(models, m)
	}
	return models, nil
}

// isHidden is true of the temporary files of copying tools, and of the inner folders of Kubernetes' volumes.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

func exists(parts ...string) bool {
	_, err := os.Stat(filepath.Join(parts...))
	return err == nil
}

func holdsModel(path string, isFolder bool) bool {
	if !isFolder {
		return filepath.Ext(path) == extension
	}
	return exists(path, configFile) || len(modelFilesIn(path)) > 0 || len(versionsIn(path)) > 0
}

// isDescribed reports whether a folder has the settings of one model.
func isDescribed(folder string) bool {
	kind, err := kindOf(folder)
	return exists(folder, configFile) || kind != Tensors || err != nil
}

// hasFilledVersion tells a folder of versions from one with something else that is named by a number, such as a model.
func hasFilledVersion(folder string) bool {
	return slices.ContainsFunc(versionsIn(folder), func(n int64) bool { return len(modelFilesIn(versionFolder(folder, n))) > 0 })
}

func versionFolder(folder string, n int64) string {
	return filepath.Join(folder, strconv.FormatInt(n, 10))
}

func read(path string, isFolder bool) Model {
	// Protobuf's strings and Prometheus's labels must be UTF-8.
	m := Model{Name: strings.ToValidUTF8(filepath.Base(path), "_"), Wanted: 1}
	if !isFolder {
		m.Name = strings.TrimSuffix(m.Name, filepath.Ext(path))
		m.Versions = []Version{fileVersion(path)}
		return m
	}
	if m.Config, m.Err = readConfig(path); m.Err != nil {
		return m
	}
	numbers := versionsIn(path)
	if len(numbers) == 0 {
		m.Versions = []Version{folderVersion(path, soleVersion, m.Config)}
		return m
	}
	numbers, m.Wanted = applyPolicy(m.Config.GetVersionPolicy(), numbers)
	for _, n := range numbers {
		v := folderVersion(versionFolder(path, n), n, m.Config)
		v.ownsFolder = true
		m.Versions = append(m.Versions, v)
	}
	if len(numbers) == 0 {
		m.Err = errors.Errorf("%s has none of the versions that its version_policy lists", path)
	}
	return m
}

// versionsIn lists the folders that are named by a number with no leading zero, highest first.
func versionsIn(folder string) (numbers []int64) {
	entries, _ := os.ReadDir(folder) // What cannot be read has no versions.
	for _, entry := range entries {
		n, err := strconv.ParseInt(entry.Name(), 10, 64)
		if err != nil || n < 1 || strconv.FormatInt(n, 10) != entry.Name() {
			continue
		}
		if info, err := os.Stat(filepath.Join(folder, entry.Name())); err == nil && info.IsDir() {
			numbers = append(numbers, n)
		}
	}
	slices.SortFunc(numbers, func(a, b int64) int { return cmp.Compare(b, a) })
	return numbers
}

// modelFilesIn lists the ONNX files of a folder, or else of its folder onnx, where the Hugging Face hub keeps them.
func modelFilesIn(folder string) (paths []string) {
	for _, folder := range []string{folder, filepath.Join(folder, exported.HubFolder)} {
		entries, _ := os.ReadDir(folder) // The hub's folder need not exist.
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == extension && !isHidden(entry.Name()) {
				paths = append(paths, filepath.Join(folder, entry.Name()))
			}
		}
		if len(paths) > 0 {
			break
		}
	}
	return paths
}
