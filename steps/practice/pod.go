package practice

import (
	"encoding/base64"
	"net/netip"
	"slices"

	"golang.org/x/net/dns/dnsmessage"

	"kwiz/steps/practice/internal/apiserver"
)

// pod simulates a pod's network, in which all answers unless the host is isolated.
func (c call) pod() error {
	if c.args[1] == "listen" {
		c.print("")
		<-c.ctx.Done()
		return nil
	}
	var message dnsmessage.Message
	query, _ := base64.StdEncoding.DecodeString(c.args[3])
	if err := message.Unpack(query); err != nil {
		return err
	}
	message.Answers = []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: message.Questions[0].Name, Class: dnsmessage.ClassINET},
		Body:   &dnsmessage.AResource{A: netip.MustParseAddr(apiserver.ServiceAddress).As4()},
	}}
	answer, err := message.Pack()
	outcome := "ok " + base64.StdEncoding.EncodeToString(answer)
	c.world.locked(func() {
		if c.isolated {
			outcome = "failed no answer"
		}
	})
	c.print("resolver 10.96.0.10\ndns %s\nservice %[1]s", outcome)
	for pod := range slices.Chunk(c.args[6:], 2) {
		c.print("pod %s %s", pod[0], outcome)
	}
	return err
}
