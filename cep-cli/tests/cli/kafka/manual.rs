//! Plays the manual's page on deployment, with a mock cluster and free ports in the place of its addresses.

use serde_json::json;

use super::broker::Broker;
use crate::{
    manual::{manual, play},
    running::free_address,
};

const SERVE: &str = "portent serve all --config ferry.toml";
/// The same, but ended once all five have started.
const SERVE_BRIEFLY: &str = r#": >log; "$PORTENT" serve all --config ferry.toml 2>log &
until [ "$(grep -c '"message":"started"' log)" = 5 ]; do kill -0 $! || { cat log; exit 1; }; sleep 0.1; done
kill $!; wait $!"#;

#[test]
fn the_page_on_deployment_does_what_it_shows() {
    let broker = Broker::mock(1);
    ["positions", "positions.bad", "arrivals"].iter().for_each(|topic| _ = broker.create(topic, 1));
    let position = |(time, lat)| json!({ "time": time, "vessel": "Owl", "lon": -73.9705, "lat": lat, "speed": 9.5 });
    let values = [(1, 40.73), (2, 40.74), (3, 40.7438)].map(|place| position(place).to_string());
    broker.send("positions", values.into_iter().chain(["junk".into()]).map(|value| (0, value)));

    let mut page = std::fs::read_to_string(manual("docs/deployment.md")).unwrap();
    for (shown, played) in [
        ("localhost:9092", broker.address.clone()),
        ("127.0.0.1:2101", free_address()),
        ("127.0.0.1:2102", free_address()),
        ("127.0.0.1:9464", "127.0.0.1:0".into()),
        (SERVE, SERVE_BRIEFLY.into()),
    ] {
        assert!(page.contains(shown), "the page no longer has {shown}");
        page = page.replace(shown, &played);
    }
    assert!(play(&page) >= 6);
    assert_eq!(broker.values("arrivals")[0]["rows"], json!([1, 2, 3]));
    assert_eq!(broker.values("positions.bad")[0]["text"], "junk");
}
