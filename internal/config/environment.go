package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// These variables are read by the client commands, and are no broker settings.
const (
	BootstrapServerVariable = environmentPrefix + "BOOTSTRAP_SERVER"
	ContextVariable         = environmentPrefix + "CONTEXT"
)

const (
	environmentPrefix = "IKADA_"
	// imagePrefix begins the variables that hold a container image's defaults.
	imagePrefix = environmentPrefix + "IMAGE_"
	kafkaPrefix = "KAFKA_"
	// clusterIDVariable has no prefix in Kafka's images.
	clusterIDVariable = "CLUSTER_ID"
)

// Kubernetes describes a service called ikada or kafka, or kafka-something, to every pod in
// variables such as KAFKA_PORT=tcp://10.0.0.1:9092.
var serviceLink = regexp.MustCompile(`^\w*(_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP)|_PORT=(tcp|udp)://)`)

// ikadaLayers returns the user's IKADA_* variables, and the image's.
func ikadaLayers(environment []string) (user, image layer) {
	user, image = staticLayer("in the environment"), staticLayer("the image's default")
	for _, entry := range environment {
		variable, value, _ := strings.Cut(entry, "=")
		if serviceLink.MatchString(entry) || variable == BootstrapServerVariable || variable == ContextVariable || strings.HasPrefix(variable, ClientVariablePrefix) {
			continue
		}
		if key, found := strings.CutPrefix(variable, imagePrefix); found {
			image.setAt(variable, strings.ReplaceAll(key, "_", "."), value)
		} else if key, found := strings.CutPrefix(variable, environmentPrefix); found {
			user.setVariable(variable, strings.ReplaceAll(key, "_", "."), value)
		}
	}
	return user, image
}

// kafkaSpelling turns the name of a variable into a key, as Kafka's images do.
var kafkaSpelling = strings.NewReplacer("___", "-", "__", "_", "_", ".")

// kafkaLayer reads the variables of Kafka's images. Bitnami's image puts CFG_ after the prefix.
func kafkaLayer(environment []string) (layer, error) {
	l := staticLayer("in a KAFKA_* variable")
	for _, entry := range environment {
		variable, value, _ := strings.Cut(entry, "=")
		if variable == clusterIDVariable && l.values[clusterID.key()] == "" && value != "" {
			l.setAt(variable, clusterID.key(), value)
		}
		if key, found := strings.CutPrefix(variable, kafkaPrefix); found && !serviceLink.MatchString(entry) {
			l.setVariable(variable, kafkaSpelling.Replace(strings.TrimPrefix(key, "CFG_")), value)
		}
	}
	return l, l.readImageSecrets()
}

// imageSecretsDir is where Kafka's images look for the files that imageSecrets name.
var imageSecretsDir = "/etc/kafka/secrets"

// imageSecrets are the variables of Kafka's images that name a store, or the file with its password.
var imageSecrets = map[string]Key[string]{
	"ssl.keystore.filename": keystoreLocation, "ssl.keystore.credentials": keystorePassword, "ssl.key.credentials": keyPassword,
	"ssl.truststore.filename": truststoreLocation, "ssl.truststore.credentials": truststorePassword,
}

// readImageSecrets replaces each of the imageSecrets with the setting that it stands for.
func (l layer) readImageSecrets() (err error) {
	for _, key := range l.keys() {
		target, found := imageSecrets[key]
		if !found {
			continue
		}
		name := l.values[key]
		if delete(l.values, key); name == "" {
			continue
		}
		value := filepath.Join(imageSecretsDir, name)
		if target.secret() {
			if value, err = ReadPassword(l.places[key], value); err != nil {
				// The cause is left out since it quotes the name, which may be the password itself.
				return fmt.Errorf("%s must name a readable file in %s that holds one line, the password", l.places[key], imageSecretsDir)
			}
		}
		l.setAt(l.places[key], target.key(), value)
	}
	return nil
}

// skipUnrelatedVariables drops the KAFKA_* variables that belong to Kafka's scripts or to
// applications, such as KAFKA_HOME and KAFKA_SASL_USERNAME. A misspelled broker setting stays, so
// that it is reported like one in a file.
func (s *Settings) skipUnrelatedVariables() {
	l := s.layers[fromKafkaVariables]
	var skipped []string
	for _, key := range l.keys() {
		if row, _ := findRow(key); row != nil || isKafkaBrokerKey(key) || isMisspelledKey(key) || key == inlineSecretKey {
			continue
		}
		skipped = append(skipped, l.places[key])
		s.ignore(l.places[key], "environment", "it is not a broker setting")
		delete(l.values, key)
	}
	if skipped != nil {
		s.notef("these variables are not broker settings and are ignored: %s", keyList(skipped))
	}
}

// followKafkaImages applies the two rules by which Kafka's images relate their variables to other settings.
func (s *Settings) followKafkaImages() {
	l := s.layers[fromKafkaVariables]
	// Kafka prefers log.dirs, and KAFKA_LOG_DIR often means the directory of Kafka's own log.
	const singular = "log.dir"
	if _, given := l.values[singular]; given && s.layers[fromFile].values[logDirs.key()] != "" {
		s.notef("%s is ignored, because %s is set", l.places[singular], logDirs.key())
		s.ignore(singular, l.sourceOf(singular), logDirs.key()+" is set")
		delete(l.values, singular)
	}
	advertised, _ := s.given(advertisedListeners.setting)
	if advertised.depth != fromKafkaVariables || advertised.text == "" || slices.ContainsFunc(bindSettings, s.isChosen) {
		return
	}
	var binds []string
	for _, a := range advertised.value.([]namedAddress) {
		binds = append(binds, a.name+"://"+address{"0.0.0.0", a.port}.String())
	}
	l.setAt(l.places[advertisedListeners.key()], listeners.key(), strings.Join(binds, ","))
}
