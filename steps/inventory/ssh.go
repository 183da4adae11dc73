package inventory

import (
	"cmp"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/anmitsu/go-shlex"

	"kwiz/steps/config"
)

var (
	userVars = []string{"ansible_user", "ansible_ssh_user"}
	portVars = []string{"ansible_port", "ansible_ssh_port"}
	keyVars  = []string{"ansible_ssh_private_key_file", "ansible_private_key_file"}
	argsVars = []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"}
)

const (
	sudoVar = "sudo_password_command"
	// bastionName is the host that kubespray sends every connection through, if the inventory has it.
	bastionName = "bastion"
)

func (r *reader) ssh(name string) config.SSH {
	s := r.login(name)
	s.SudoPasswordCommand = setting(r, name, config.AsIs, sudoVar)
	_, present := r.inv.Where(bastionName)
	if !present || name == bastionName || s.Bastion != "" || s.ProxyCommand != "" {
		return s
	}
	gate, address := r.login(bastionName), r.address(bastionName)
	user, port := "", strconv.Itoa(cmp.Or(gate.Port, config.DefaultPort))
	if gate.User != "" {
		user = gate.User + "@"
	}
	if gate.Key == "" || gate.Key == s.Key {
		s.Bastion = user + net.JoinHostPort(address, port)
	} else { // kwiz offers a bastion the host's keys, so only ssh can use a key of the bastion's own
		command := shellescape.QuoteCommand([]string{"ssh", "-i", gate.Key, "-p", port, user + address})
		s.ProxyCommand = strings.ReplaceAll(command, "%", "%%") + " -W '[%h]:%p'"
	}
	return s
}

// login reads a host's own SSH settings. As in ssh, the first value of an option counts.
func (r *reader) login(name string) config.SSH {
	s := config.SSH{
		User: setting(r, name, config.Checked(config.CheckUser), userVars...),
		Port: r.port(name),
		Key:  setting(r, name, r.localPath, keyVars...),
	}
	for _, variable := range argsVars {
		s = s.Over(setting(r, name, r.parseArgs, variable))
	}
	return s
}

// port reads a host's SSH port. A port that cannot be known is left out, but an invalid port is an error.
func (r *reader) port(name string) int {
	v := r.find(name, portVars...)
	return single(r, v.require(), r.value(v), config.ParsePort)
}

// sshFlags has ssh's flags that take a value, and for those that matter here the option that they stand for.
var sshFlags = map[byte]string{
	'l': "user", 'p': "port", 'i': "identityfile", 'J': "proxyjump", 'F': "config", 'o': "",
	'B': "-", 'b': "-", 'c': "-", 'D': "-", 'E': "-",
	'e': "-", 'I': "-", 'L': "-", 'm': "-", 'R': "-", 'S': "-", 'w': "-",
}

// parseArgs reads from ssh's arguments how to reach a host. No argument can turn off the check of the host key.
func (r *reader) parseArgs(args string) (s config.SSH, _ error) {
	words, err := shlex.Split(args, true)
	if err != nil {
		return s, errors.New("a quote in it is not closed")
	}
	for ; len(words) > 0; words = words[1:] {
		word := words[0]
		if len(word) < 2 || word[0] != '-' {
			continue
		}
		option, takesValue := sshFlags[word[1]]
		value := word[2:]
		if takesValue && value == "" && len(words) > 1 {
			words, value = words[1:], words[1]
		}
		if value = strings.TrimSpace(value); word[1] == 'o' {
			at := max(0, strings.IndexAny(value, "= \t"))
			option, value = strings.ToLower(value[:at]), strings.TrimLeft(value[at:], "= \t")
		}
		one, err := r.parseOption(option, value)
		if err != nil {
			return config.SSH{}, err
		}
		s = s.Over(one)
	}
	return s, nil
}

func (r *reader) parseOption(option, value string) (s config.SSH, err error) {
	if value == "" || value == "none" || value == os.DevNull && option != "config" {
		return s, nil
	}
	switch option {
	case "user":
		s.User, err = value, config.CheckUser(value)
	case "port":
		s.Port, err = config.ParsePort(value)
	case "identityfile":
		s.Key, err = r.localPath(strings.Trim(value, `"`))
	case "userknownhostsfile":
		s.KnownHosts, err = r.localPath(strings.Trim(value, `"`))
	case "config":
		s.Config, err = r.localPath(value)
	case "proxyjump":
		s.Bastion, err = value, config.CheckBastion(value)
	case "proxycommand":
		s.ProxyCommand = value
	}
	return s, err
}

// localPath resolves a relative path from the working directory if the file is there, as Ansible does,
// and otherwise from the inventory's directory.
func (r *reader) localPath(path string) (string, error) {
	beside, err := config.LocalPath(filepath.Dir(r.path), path)
	if _, missing := os.Stat(path); missing == nil && err == nil && path[0] != '~' {
		return filepath.Abs(path)
	}
	return beside, err
}
