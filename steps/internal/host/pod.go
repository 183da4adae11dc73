package host

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// Destinations are what a pod is to reach.
type Destinations struct {
	Pods        []netip.AddrPort // each is in EchoInPod
	Service     netip.AddrPort
	ServiceName string // in full; DNS must give the Service's address for it
}

// Reach is why a pod does not reach its Destinations. What it reaches is nil.
type Reach struct {
	Pod          error // nil if it reaches any
	Service, DNS error
}

// EchoInPod serves a port in the network of the host's pod with that UID, from when it returns until stop or ctx's end.
func (h Host) EchoInPod(ctx context.Context, uid string, port uint16) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	output, writer := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		args := []string{uid, "listen", strconv.Itoa(int(port))}
		_ = writer.CloseWithError(h.run(ctx, "pod", strings.NewReader(""), writer, args))
	})
	_, err = output.Read(make([]byte, 1))
	running.Go(func() { _, _ = io.Copy(io.Discard, output) })
	return func() { cancel(); running.Wait() }, err
}

// ReachFromPod tries the destinations from the network of the host's pod with that UID, all at once.
func (h Host) ReachFromPod(ctx context.Context, uid string, to Destinations, timeout time.Duration) (Reach, error) {
	query, err := dnsQuery(to)
	if err != nil {
		return Reach{}, err
	}
	args := []string{uid, "try", fmt.Sprint(timeout.Seconds()), base64.StdEncoding.EncodeToString(query)}
	for _, address := range slices.Concat([]netip.AddrPort{to.Service}, to.Pods) {
		args = append(args, address.Addr().String(), strconv.Itoa(int(address.Port())))
	}
	r, err := h.report(ctx, "pod", args...)
	if err != nil {
		return Reach{}, err
	}
	if !r.has("service") || !r.has("dns") || len(r["pod"]) != len(to.Pods) {
		return Reach{}, errCutShort
	}

	var reach Reach
	_, reach.Service = outcome(to.Service.String(), r.text("service"))
	answer, err := outcome(r.text("resolver"), r.text("dns"))
	if reach.DNS = err; err == nil {
		reach.DNS = checkAnswer(r.text("resolver"), answer, to)
	}
	slices.Sort(r["pod"]) // they come as they end
	for address, line := range r.pairs("pod", " ") {
		if _, reach.Pod = outcome(address, line); reach.Pod == nil {
			break
		}
	}
	return reach, nil
}

// outcome reads "ok OUTPUT" or "failed REASON".
func outcome(destination, line string) (output string, _ error) {
	verdict, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	if verdict == "ok" {
		return rest, nil
	}
	return "", fmt.Errorf("%s: %s", destination, cmp.Or(strings.ToLower(rest), "the connection broke"))
}

func dnsQuery(to Destinations) ([]byte, error) {
	name, err := dnsmessage.NewName(to.ServiceName + ".")
	if err != nil {
		return nil, err
	}
	question := dnsmessage.Question{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	if to.Service.Addr().Is6() {
		question.Type = dnsmessage.TypeAAAA
	}
	// The base64 of uutils ends a write, and so the datagram, at the last newline. The length of the label "kubernetes"
	// is that byte, so EDNS padding puts another at the very end.
	const padding, largestAnswer = 12, 512
	edns := dnsmessage.Resource{
		Header: dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName("."), Class: largestAnswer},
		Body:   &dnsmessage.OPTResource{Options: []dnsmessage.Option{{Code: padding, Data: []byte("\n")}}},
	}
	query := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: 1, RecursionDesired: true},
		Questions: []dnsmessage.Question{question}, Additionals: []dnsmessage.Resource{edns},
	}
	return query.Pack()
}

func checkAnswer(resolver, encoded string, to Destinations) error {
	var message dnsmessage.Message
	packet, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || message.Unpack(packet) != nil {
		return errors.New(resolver + ": the answer is not a DNS message")
	}
	for _, answer := range message.Answers {
		var address netip.Addr
		switch record := answer.Body.(type) {
		case *dnsmessage.AResource:
			address = netip.AddrFrom4(record.A)
		case *dnsmessage.AAAAResource:
			address = netip.AddrFrom16(record.AAAA)
		}
		if address == to.Service.Addr() {
			return nil
		}
	}
	return fmt.Errorf("%s does not resolve %s to %s", resolver, to.ServiceName, to.Service.Addr())
}
