package exported

import (
	"os"
	"path/filepath"

	"github.com/pkg/errors"
)

// HubFolder is where a repository on the Hugging Face hub keeps its ONNX files.
const HubFolder = "onnx"

// EncoderStem starts the name of the encoder's file, in a model that has a decoder too.
const EncoderStem = "encoder_model"

// FolderOf takes a model's folder, or an .onnx file in it. It returns the folder, and whether that is a [HubFolder].
func FolderOf(path string) (folder string, isHub bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", false, err
	}
	if !info.IsDir() {
		if filepath.Ext(path) != ".onnx" {
			return "", false, errors.Errorf("%s is neither a model's folder nor an .onnx file", path)
		}
		path = filepath.Dir(path)
	}
	absolute, err := filepath.Abs(path)
	return path, filepath.Base(absolute) == HubFolder, err
}
