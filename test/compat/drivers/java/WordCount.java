import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;

/**
 * A Kafka Streams application that counts words exactly once, and writes every step of every count.
 *
 * <p>Arguments: brokers, application ID, input topic, output topic, state directory, and further settings as key=value.
 */
final class WordCount {
    private WordCount() {
    }

    public static void main(String[] args) {
        var builder = new StreamsBuilder();
        builder.<String, String>stream(args[2])
            .flatMapValues(line -> List.of(line.split(" ")))
            .groupBy((key, word) -> word, Grouped.as("words"))
            .count(Materialized.as("counts"))
            .toStream()
            .mapValues(count -> count.toString())
            .to(args[3]);
        var settings = new HashMap<String, Object>(Map.of(
            "bootstrap.servers", args[0],
            "application.id", args[1],
            "state.dir", args[4],
            "processing.guarantee", StreamsConfig.EXACTLY_ONCE_V2,
            "default.key.serde", Serdes.StringSerde.class,
            "default.value.serde", Serdes.StringSerde.class,
            "statestore.cache.max.bytes", 0,
            "repartition.purge.interval.ms", 500));
        for (var setting : List.of(args).subList(5, args.length)) {
            var parts = setting.split("=", 2);
            settings.put(parts[0], parts[1]);
        }
        var streams = new KafkaStreams(builder.build(), new StreamsConfig(settings));
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }
}
