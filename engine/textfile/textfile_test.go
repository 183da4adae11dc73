package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"":                             "",
		"a":                            "a",
		"é\r\n":                        "é\r\n",
		"caf\xe9":                      "caf\xe9",
		"\ufeff":                       "",
		"\ufeffcaf\xe9":                "caf\xe9",
		"\xff\xfe\xe9\x00\r\x00\n\x00": "é\r\n",
		"\xfe\xff\x00\xe9\x00\n":       "é\n",
		"\xff\xfea\x00b":               "a\ufffd",
	} {
		if got := string(Decode([]byte(saved))); got != want {
			t.Errorf("%q: got %q, want %q", saved, got, want)
		}
	}
}

func TestRead(t *testing.T) {
	const limit = 1 << 20
	path := filepath.Join(t.TempDir(), "file")
	if _, err := Read(path, limit); !errors.Is(err, fs.ErrNotExist) || err.Error() != path+": no such file or directory" {
		t.Errorf("a missing file: %v", err)
	}
	if err := os.WriteFile(path, make([]byte, limit+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if text, err := Read(path, limit+1); err != nil || len(text) != limit+1 {
		t.Errorf("a file at the limit: %d bytes, %v", len(text), err)
	}
	if _, err := Read(path, limit); err == nil || err.Error() != path+": larger than 1 MiB" {
		t.Errorf("a file over the limit: %v", err)
	}
}
