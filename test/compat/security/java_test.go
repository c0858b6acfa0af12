//go:build compat

//go:debug x509negativeserial=1

package security_test

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/ikada-io/ikada/internal/jaas"
	"github.com/ikada-io/ikada/internal/keystore"
	"github.com/ikada-io/ikada/internal/subject"
	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// askJava returns the JVM's version and its answer for each input.
func askJava(t *testing.T, question string, inputs []string) (version string, answers []string) {
	var file strings.Builder
	for _, input := range inputs {
		fmt.Fprintf(&file, "%x\n", input)
	}
	args := append(drivers.JavaArgs(t, drivers.Java4, "Credentials"), question, write(t, file.String()))
	printed, err := run(harness.Command(bounded(t), "java", args...), "")
	require.NoError(t, err, printed)
	lines := strings.Split(printed, "\n")
	for _, line := range lines[1:] {
		answer, err := hex.DecodeString(line)
		require.NoError(t, err)
		answers = append(answers, string(answer))
	}
	require.Len(t, answers, len(inputs))
	return lines[0], answers
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func textOf(random *rand.Rand, most int, pieces ...string) (text string) {
	for range random.IntN(most + 1) {
		text += oneOf(random, pieces...)
	}
	return text
}

func randomValue(t *testing.T, random *rand.Rand) asn1.RawValue {
	const universalString, visibleString = 28, 26
	ascii := strings.Split("aZ09    ##,=+<>;\"\\'()-./:?*@_&$%|~\r\n\t\x00\x7f", "")
	wide := append(slices.Clone(ascii), "é", "ß", "\u00a0", "\u0301", "Ж", "東", "\ufeff")
	tag := oneOf(random, asn1.TagUTF8String, asn1.TagUTF8String, asn1.TagUTF8String, asn1.TagPrintableString, asn1.TagIA5String,
		asn1.TagT61String, asn1.TagBMPString, asn1.TagGeneralString, asn1.TagNumericString, visibleString, universalString, asn1.TagOctetString)
	text := textOf(random, 8, ascii...)
	switch tag {
	case asn1.TagUTF8String:
		text = textOf(random, 8, append(wide, "😀")...)
	case asn1.TagT61String:
		text = textOf(random, 8, append(ascii, "\xe9", "\xfc", "\xdf", "\xa0", "é")...)
	case asn1.TagBMPString:
		var err error
		text, err = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(textOf(random, 8, wide...))
		require.NoError(t, err)
	}
	return asn1.RawValue{Tag: tag, Bytes: []byte(text)}
}

func TestSubjectsAreSpelledAsByTheJVM(t *testing.T) {
	types := []asn1.ObjectIdentifier{{0, 9, 2342, 19200300, 100, 1, 25}, {0, 9, 2342, 19200300, 100, 1, 1}, {1, 2, 840, 113549, 1, 9, 1}, {2, 999, 1}}
	for _, last := range []int{3, 3, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 17, 42, 46, 97} {
		types = append(types, asn1.ObjectIdentifier{2, 5, 4, last})
	}
	random, subjects := rand.New(rand.NewPCG(1, 2)), make([]string, 50_000)
	for i := range subjects {
		name := make(pkix.RDNSequence, random.IntN(4))
		for j := range name {
			for range oneOf(random, 1, 1, 1, 2, 3) {
				name[j] = append(name[j], pkix.AttributeTypeAndValue{Type: oneOf(random, types...), Value: randomValue(t, random)})
			}
		}
		der, err := asn1.Marshal(name)
		require.NoError(t, err)
		subjects[i] = string(der)
	}
	version, names := askJava(t, "subject", subjects)
	// A JVM has one of the two spellings throughout. Which one depends on its update, and not only on its version.
	var wrong [2][]string
	for i, der := range subjects {
		spellings, err := subject.Spell([]byte(der))
		require.NoError(t, err)
		for j, spelling := range []string{spellings.Java, spellings.Java17} {
			if spelling != names[i] {
				wrong[j] = append(wrong[j], fmt.Sprintf("%x is %q in Java %s, and not %q", der, names[i], version, spelling))
			}
		}
	}
	t.Logf("Java %s differs from the newer spelling in %d subjects, and from the older in %d", version, len(wrong[0]), len(wrong[1]))
	nearest := slices.MinFunc(wrong[:], func(a, b []string) int { return len(a) - len(b) })
	require.Empty(t, nearest[:min(len(nearest), 5)])
}

func TestStoresTrustWhatTheyDoInTheJVM(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(stores, "*.[jp][k1][s2]"))
	require.NoError(t, err)
	// These have another password, a MAC that Ikada cannot check, and nothing that is trusted.
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return slices.Contains([]string{"latin1.jks", "sha384.p12", "unmarked.p12"}, filepath.Base(path))
	})
	require.NotEmpty(t, paths)
	_, trusted := askJava(t, "trust", paths)
	for i, path := range paths {
		store := keystore.Store{Files: []string{path}, Password: "secret"}
		data, err := store.Read()
		require.NoError(t, err)
		pool, err := store.Authorities(data)
		require.NoError(t, err)
		var names []string
		for _, der := range pool.Subjects() { //nolint:staticcheck // It is deprecated only for the system's pool.
			spellings, err := subject.Spell(der)
			require.NoError(t, err)
			names = append(names, spellings.Java)
		}
		assert.ElementsMatch(t, strings.Fields(trusted[i]), names, path)
	}
}

func TestJAASSettingsAreReadAsByKafka(t *testing.T) {
	random, settings := rand.New(rand.NewPCG(3, 4)), make([]string, 5000)
	gap := func() string { return textOf(random, 2, " ", "\t", "\r\n", "/* a=\"b\"; */", "// c='d';\n") + " " }
	word := func() string {
		if quote := oneOf(random, `"`, `"`, `'`, ""); quote != "" {
			return quote + textOf(random, 6, "a", "1", "7", " ", ";", "=", "/", "*", "é", `\\`, `\"`, `\'`, `\n`, `\t`, `\q`, `\1`, `\47`, `\351`) + quote
		}
		return oneOf(random, "user_", "a", "$") + textOf(random, 4, "b", "C", "3", "-", "_", ".", "é")
	}
	for i := range settings {
		settings[i] = gap() + "org.apache.kafka.common.security.plain.PlainLoginModule " + oneOf(random, "required", "OPTIONAL")
		for range random.IntN(4) {
			settings[i] += " " + gap() + word() + oneOf(random, "=", " = ") + word()
		}
		settings[i] += oneOf(random, "", " "+gap()) + ";" + gap()
	}
	_, answers := askJava(t, "jaas", settings)
	for i, setting := range settings {
		module, err := jaas.Parse(setting)
		require.NoError(t, err, setting)
		var options []string
		for _, name := range slices.Sorted(maps.Keys(module.Options)) {
			options = append(options, name+"="+module.Options[name])
		}
		require.Equal(t, answers[i], strings.Join(options, "|"), setting)
	}
}
