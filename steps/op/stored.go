package op

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// A journal keeps a request as one JSON object: the operation's name, its options, and then these.
type stored struct {
	Operation string   `json:"operation,omitempty"`
	Abort     bool     `json:"abort,omitempty"`
	Allow     []string `json:"allow,omitempty"`
}

// MarshalJSON is the request as a journal keeps it.
func (r Request) MarshalJSON() ([]byte, error) {
	var members [][]byte
	parts := []any{stored{Operation: r.Name()}, r.options.pointer(), stored{Abort: r.Abort, Allow: r.Allow}}
	for _, part := range parts {
		object, err := json.Marshal(part)
		if err != nil {
			return nil, err
		}
		if inner := object[1 : len(object)-1]; len(inner) > 0 {
			members = append(members, inner)
		}
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// Decode reads a journal's request for one of the operations.
func Decode(text []byte, operations []Operation) (Request, error) {
	var common stored
	if err := json.Unmarshal(text, &common); err != nil {
		return Request{}, err
	}
	for _, operation := range operations {
		if r := operation.New(); r.Name() == common.Operation {
			r.Abort, r.Allow = common.Abort, common.Allow
			return r, json.Unmarshal(text, r.options.pointer())
		}
	}
	return Request{}, fmt.Errorf("unknown operation %q", common.Operation)
}
