import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** What the tests ask of a producer or consumer, and the client settings that follow from it. */
record Job(String role, List<String> brokers, String topic, String codec, String group, String protocol,
        long fromTime, String rack) {

    TopicPartition firstPartition() {
        return new TopicPartition(topic, 0);
    }

    Map<String, Object> producerSettings() {
        return Map.of(
            "bootstrap.servers", brokers,
            "compression.type", codec,
            "key.serializer", StringSerializer.class,
            "value.serializer", StringSerializer.class);
    }

    Map<String, Object> consumerSettings() {
        var settings = new HashMap<String, Object>(Map.of(
            "bootstrap.servers", brokers,
            "auto.commit.interval.ms", 200,
            "auto.offset.reset", "earliest",
            "client.rack", rack,
            "group.protocol", protocol,
            "key.deserializer", StringDeserializer.class,
            "value.deserializer", StringDeserializer.class));
        if (!group.isEmpty()) {
            settings.put("group.id", group);
        }
        if ("classic".equals(protocol)) {
            settings.put("heartbeat.interval.ms", 300);
        }
        return settings;
    }
}
