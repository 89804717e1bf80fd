//! What holds of the bundled schemas without EDSN's at hand.

use edsn_schemas::Catalogue;

#[test]
fn every_bundled_service_compiles_and_accepts_its_samples() {
    let catalogue = Catalogue::bundled();
    let services: Vec<_> = catalogue.services().map(Result::unwrap).collect();
    assert_eq!(
        services.iter().map(|service| service.name()).collect::<Vec<_>>().join(" "),
        "ChangeOfSupplier ChangeOfSupplierBatch EndOfSupply GetHistoricalSmartMeterReadingSeries \
         GetHistoricalSmartMeterReadingSeriesDifferential GetMeteringPointMP LossGainRejectUpdate MasterData \
         MasterDataGain MasterDataUpdate MeterReading MoveIn MoveInBatch MoveOut P4 SearchMeteringPointsMP \
         Subscriptions TMR"
    );
    for operation in services.iter().flat_map(|service| service.operations()) {
        for shape in [operation.request(), operation.reply()] {
            let violations = shape.validate(&shape.sample());
            assert!(violations.is_empty(), "{}: {violations:?}", shape.name());
        }
    }
}
