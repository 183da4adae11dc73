package host

import (
	"bytes"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func TestADNSQueryThatIsCutAtItsLastNewlineIsWhole(t *testing.T) {
	query, err := dnsQuery(destinations)
	must(t, err)
	var sent dnsmessage.Message
	must(t, sent.Unpack(query[:bytes.LastIndexByte(query, '\n')+1]))
	equal(t, "the question", sent.Questions[0].Name.String(), destinations.ServiceName+".")
}
