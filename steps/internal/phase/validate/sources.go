package validate

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Source is a ConfigMap or a file from which a program gets settings.
type Source struct {
	Name string
	Text []byte
}

// ConfigMap is the Source that a ConfigMap is.
func ConfigMap(s kube.Setting, text []byte) Source {
	return Source{"the ConfigMap " + s.String(), text}
}

// Files are the Sources that files are.
func Files(files host.Files) []Source {
	return lists.Map(slices.Sorted(maps.Keys(files)), func(name string) Source { return Source{name, files[name]} })
}

// ReadFiles reads files, and the files in directories. They only explain a refusal, so what cannot be read is left out.
func ReadFiles(ctx context.Context, h host.Host, paths ...string) []Source {
	paths = lists.Without(paths, "")
	for _, dir := range paths {
		names, _ := h.List(ctx, dir)
		paths = append(paths, lists.Map(names, func(name string) string { return path.Join(dir, name) })...)
	}
	files, _ := h.Read(ctx, paths...)
	return Files(files)
}

var (
	comment = regexp.MustCompile(`(?m)^\s*[#;].*`)
	word    = regexp.MustCompile(`(["-]?)(/?[A-Za-z][\w./-]*\w|[A-Za-z])`)
)

// Explain finds the setting that an error is about: the last of its words that a source has too.
// A plain word, such as "flag", counts only where the error quotes it or writes it as a flag.
func Explain(cause string, sources []Source) Refusal {
	for _, match := range slices.Backward(word.FindAllStringSubmatch(cause, -1)) {
		isMarked, setting := match[1] != "", match[2]
		if !isMarked && strings.Trim(setting, "abcdefghijklmnopqrstuvwxyz") == "" {
			continue
		}
		if found := lists.Filter(sources, func(s Source) bool { return s.has(setting) }); len(found) > 0 {
			names := lists.Map(found, func(s Source) string { return s.Name })
			return Refusal{Setting: setting, Sources: lists.Distinct(names), Cause: cause}
		}
	}
	return Refusal{Cause: cause}
}

func (s Source) has(setting string) bool {
	words := word.FindAllSubmatch(comment.ReplaceAll(s.Text, nil), -1)
	return setting == s.Name ||
		slices.ContainsFunc(words, func(match [][]byte) bool { return string(match[2]) == setting })
}

// Describe is a sentence on the refusal, by a program such as "kubelet v1.35.4".
func (r Refusal) Describe(program string) string {
	if r.Setting == "" {
		return fmt.Sprintf("%s does not start: %s", program, r.Cause)
	}
	return fmt.Sprintf("%s refuses %s in %s: %s", program, r.Setting, strings.Join(r.Sources, " and "), r.Cause)
}
