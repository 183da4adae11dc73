package reconfigure

import (
	"fmt"
	"os"

	"kwiz/engine/textfile"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/op"
)

// maxFile bounds each local file. A ConfigMap holds no more, nor does a file that a new control plane is given.
const maxFile = 1 << 20

// request is the Options, with their files read.
type request struct {
	kubeadm.Update
	file         string
	copies       host.Files // by their paths on the hosts
	discardEdits bool
}

// concernsPods and concernsKubelets keep a request from rolling out what is pending for the other kind.
func (r request) concernsPods() bool {
	return r.Cluster != nil || r.Kubelet == nil || len(r.copies) > 0
}

func (r request) concernsKubelets() bool {
	return r.Kubelet != nil || r.Cluster == nil && len(r.copies) == 0
}

// readRequest returns only a UsageError.
func readRequest(o Options) (r request, _ error) {
	r = request{file: o.File, copies: host.Files{}, discardEdits: o.DiscardEdits}
	if o.File != "" {
		text, err := readLocal(o.File)
		if err != nil {
			return r, op.UsageError{Err: err}
		}
		if r.Update, err = kubeadm.ParseUpdate(string(textfile.Decode(text))); err != nil {
			return r, r.invalid(err)
		}
	}
	for _, value := range o.Copies {
		local, remote, _ := op.SplitCopy(value)
		content, err := readLocal(local)
		if err != nil {
			return r, op.UsageError{Err: err}
		}
		r.copies[remote] = content
	}
	return r, nil
}

func (r request) invalid(cause any) error { return op.Usagef("%s: %v", r.file, cause) }

func readLocal(file string) ([]byte, error) {
	switch info, err := os.Stat(file); {
	case err != nil:
		return nil, textfile.WithPath(file, err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s: not a regular file; kwiz reads it again for the run, and to resume", file)
	case info.Size() > maxFile:
		return nil, fmt.Errorf("%s: larger than %d MiB", file, maxFile>>20)
	case info.Size() == 0:
		return nil, fmt.Errorf("%s: the file is empty", file)
	}
	content, err := os.ReadFile(file)
	return content, textfile.WithPath(file, err)
}
