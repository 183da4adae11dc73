package config

import (
	"path/filepath"

	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding"
)

// Load reads a kwiz.yaml. Its error has one line, "FILE:LINE: …", for each problem in the file.
func Load(path string) (*Config, error) {
	doc, err := read(path)
	if err != nil {
		return nil, err
	}
	return doc.config, nil
}

// document is a valid file: what it means, and how it is written.
type document struct {
	config   *Config
	text     string
	encoding encoding.Encoding
	tokens   token.Tokens
	hosts    *node // its items match config.Hosts
}

func read(path string) (*document, error) {
	data, err := readLimited(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return parse(path, data)
}

func parse(path string, data []byte) (*document, error) {
	text, encoding, err := decodeText(path, data, maxFileSize)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}

	doc := &document{text: text, encoding: encoding}
	p := &problems{file: path}
	doc.tokens = lex(tidy(doc.text, p))
	checkShape(doc.tokens, p)
	if err := p.err(); err != nil {
		return nil, err
	}
	if root := parseTree(doc.tokens, p); root != nil {
		d := decoder{problems: p, folder: filepath.Dir(absolute)}
		doc.config, doc.hosts = d.config(root)
		doc.config.Path = absolute
	}
	if err := p.err(); err != nil {
		return nil, err
	}
	return doc, nil
}
