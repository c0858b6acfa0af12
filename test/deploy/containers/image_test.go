//go:build containers && linux

package containers

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

const checkout = "../../.."

// image is a target of the Dockerfile. This machine's /usr stands in for a Debian base and for its packages.
type image struct {
	root            string
	debian          bool
	mounts          map[string]mount
	user            int
	env             []string
	entrypoint, cmd []string
}

// debianBase is what a Debian image has outside /usr, as far as the tests need it.
const debianBase = `mkdir -p etc usr var/lib home mnt opt run; mkdir -m 1777 tmp; ln -s usr/bin usr/sbin usr/lib usr/lib64 .
	echo root:x:0:0::/root:/bin/bash >etc/passwd; echo root:x:0: >etc/group; cp -a /etc/alternatives etc`

var packageInstallation = regexp.MustCompile(`^apt-get update && apt-get install -y --no-install-recommends ([\w -]+) && rm -rf /var/lib/apt/lists/\*$`)

// build follows the instructions of a target, which is the default one if it is empty. It fails at one that it does not know.
func (e *engine) build(target string) *image {
	data, err := os.ReadFile(checkout + "/Dockerfile")
	require.NoError(e.t, err)
	var stage string
	for _, stage = range strings.Split(string(data), "\nFROM ") {
		if from, _, _ := strings.Cut(stage, "\n"); strings.HasSuffix(from, " AS "+target) {
			break
		}
	}
	im := &image{root: e.dir(), mounts: map[string]mount{}, env: []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}}
	for line := range strings.Lines("FROM " + stage) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "", "#", "EXPOSE", "VOLUME":
		case "FROM":
			require.Regexp(e.t, `^(scratch|debian:\S+) AS `+target, rest)
			if im.debian = strings.HasPrefix(rest, "debian"); im.debian {
				e.host("sh", "-ec", "cd "+im.root+"; "+debianBase)
			}
		case "COPY":
			e.copyInto(im, strings.Fields(rest))
		case "RUN":
			e.runInto(im, rest)
		case "USER":
			im.user, err = strconv.Atoi(strings.Split(rest, ":")[0])
		case "ENV":
			im.env = append(im.env, rest)
		case "ENTRYPOINT":
			err = json.Unmarshal([]byte(rest), &im.entrypoint)
		case "CMD":
			err = json.Unmarshal([]byte(rest), &im.cmd)
		default:
			e.t.Fatalf("the tests cannot follow %q", line)
		}
		require.NoError(e.t, err, line)
	}
	return im
}

func (e *engine) copyInto(im *image, words []string) {
	source, target := words[len(words)-2], words[len(words)-1]
	require.NoError(e.t, os.MkdirAll(filepath.Dir(im.root+target), 0o755))
	switch {
	case words[0] != "--from=build":
		e.host("cp", "-r", filepath.Join(checkout, source), im.root+target)
	case source == "/src/out/ikada":
		binary, err := harness.IkadaBinary()
		require.NoError(e.t, err)
		im.mounts[target] = mount{binary, true}
	case source == "/src/out/data":
		e.host("mkdir", im.root+target)
		e.host("chown", strings.TrimPrefix(words[1], "--chown="), im.root+target)
	default: // The build stage is a Debian system too.
		e.host("cp", source, im.root+target)
	}
}

func (e *engine) runInto(im *image, command string) {
	if packages := packageInstallation.FindStringSubmatch(command); packages != nil {
		e.host(append([]string{"dpkg", "--status"}, strings.Fields(packages[1])...)...)
		return
	}
	step := e.start(im, spec{name: "build", cmd: []string{"sh", "-c", command}})
	step.requireExit(0)
	im.root = step.root
}
