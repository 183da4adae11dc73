package host

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"regexp"
	"strconv"
	"time"
)

// maxLog bounds one file of a write-ahead log. etcd starts a new one after 64 MB.
const maxLog = 256 << 20

// EtcdData is what a member has on its disk. The zero value is nothing.
type EtcdData struct {
	LogFile  string // the last of its write-ahead log
	Written  time.Time
	Size     int64    // of its database
	HasKey   bool     // the one that was asked for
	PeerURLs []string // of its members, present and past
}

// EtcdData looks at a member's data, and searches its database for a key.
func (h Host) EtcdData(ctx context.Context, dataDir, walDir, key string) (EtcdData, error) {
	r, err := h.report(ctx, "etcd-data", dataDir, walDir, regexp.QuoteMeta(key))
	if err == nil && !r.has("searched") {
		err = errCutShort
	}
	written, _ := strconv.ParseInt(r.text("written"), 10, 64)
	size, _ := strconv.ParseInt(r.text("size"), 10, 64)
	return EtcdData{r.text("wal"), time.Unix(written, 0), size, r.has("has-key"), r["peer"]}, err
}

// FetchLog reads a file of a write-ahead log, most of which may be zeros.
func (h Host) FetchLog(ctx context.Context, file string) ([]byte, error) {
	out := answer{limit: maxLog}
	if err := h.run(ctx, "send-compressed", bytes.NewReader(nil), &out, []string{file}); err != nil {
		return nil, err
	}
	log, err := gzip.NewReader(&out.text)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(log, maxLog))
}

// Replay writes a stopped member's database to out, with its whole log applied, and the record added at the log's end.
// The member's own data stays as it is.
func (h Host) Replay(ctx context.Context, binary, dataDir, logFile string, end int64, record []byte, out io.Writer,
) error {
	args := []string{dataDir, logFile, strconv.FormatInt(end, 10), binary}
	return h.run(ctx, "etcd-replay", bytes.NewReader(record), secretOutput{out}, args)
}

// secretOutput is a script's output that no error may quote.
type secretOutput struct{ io.Writer }
