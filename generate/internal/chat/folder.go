package chat

import (
	"encoding/json"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/textfile"
)

// settings are what a folder says of its template. The source is empty if it has none.
type settings struct {
	path, source  string
	specialTokens map[string]string
}

// readFolder lets each file override another where transformers does.
func readFolder(folder string) (s settings, err error) {
	configPath := filepath.Join(folder, "tokenizer_config.json")
	var config, older map[string]json.RawMessage
	if err := textfile.OptionalJSON(configPath, &config); err != nil {
		return s, err
	}
	if err := textfile.OptionalJSON(filepath.Join(folder, "special_tokens_map.json"), &older); err != nil {
		return s, err
	}
	s.specialTokens = tokensIn(older)
	maps.Copy(s.specialTokens, tokensIn(config))
	if config["added_tokens_decoder"] == nil {
		maps.Copy(s.specialTokens, tokensIn(older))
	}

	s.path = filepath.Join(folder, "chat_template.jinja")
	text, err := textfile.Read(s.path)
	if !errors.Is(err, fs.ErrNotExist) {
		s.source = string(text)
		return s, err
	}
	s.path = configPath
	s.source, err = defaultTemplate(config["chat_template"])
	return s, errors.WithMessage(err, configPath)
}

// tokensIn picks the settings that name a token, by a string or by an object.
func tokensIn(file map[string]json.RawMessage) map[string]string {
	tokens := map[string]string{}
	for name, data := range file {
		var token struct{ Content string }
		isToken := json.Unmarshal(data, &token) == nil || json.Unmarshal(data, &token.Content) == nil
		if isToken && token.Content != "" && strings.HasSuffix(name, "_token") {
			tokens[name] = token.Content
		}
	}
	return tokens
}

func defaultTemplate(data json.RawMessage) (source string, err error) {
	if data == nil || json.Unmarshal(data, &source) == nil {
		return source, nil
	}
	var list []struct{ Name, Template string }
	if json.Unmarshal(data, &list) != nil {
		return "", errors.New("chat_template is neither a string nor a list of named templates")
	}
	for _, named := range list {
		if named.Name == "default" {
			return named.Template, nil
		}
	}
	return "", errors.New(`no chat_template is named "default": save the one to use as chat_template.jinja`)
}
