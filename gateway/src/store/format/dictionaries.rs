//! What packed values are likely to hold. They are part of the format: change a byte, and stored rows are misread.

pub const TASK: &str = concat!(
    r#""phase":{"due":""phase":{"in-flight":"node_"rows":["reply":null,"reply_charset":null,"correlation_id":""#,
    r#""source":"","job":{"id":"job_","profile":"","not_after":null,"seed":""#,
    r#"{"id":"","batch":"batch_","lane":{"target":"live","party":"default","service":""},"operation":"","#,
    r#""source":null,"job":null,"subject":{"ean":"871","reference":"","dossier":null},"process":"process_","#,
    r#""sequence":,"phase":"ready","document":"/document","created_at":"20Z","updated_at":"20Z","not_after":null,"#,
    r#""attempts":1,"failures":0,"doubt":null,"possible_duplicate":false,"possible_loss":false,"#,
    r#""correlation_id":null,"trouble":null,"rejections":[],"reply":"/1-received","answered":"","#,
    r#""reply_charset":"utf-8","warnings":[]}"#,
);

pub const JOB: &str = concat!(
    r#"{"id":"","batch":"batch_","profile":"","sequence":,"version":"","phase":"success","claims":2,"test":false,"#,
    r#""source":null,"input":"/input","format":"xml","given":{},"variables":{},"dictionary":{},"line":null,"#,
    r#""routes":[{"name":null,"label":"edsn","kind":"edsn","handles_errors":false,"state":"success","remark":null,"#,
    r#""tasks":["task_"],"child":null,"reply":null,"status":null,"round":0,"started_at":"20Z","failures":0,"#,
    r#""next_try_at":null}],"error":null,"ended_by_fail":false,"notes":[],"parent":null,"depth":0,"#,
    r#""restarted_from":null,"restarted_as":null,"created_at":"20Z","started_at":"20Z","ended_at":"20"#,
);

pub const ATTEMPT: &str = concat!(
    r#"{"task":"","number":1,"message_id":"","sent":"/1-sent","started_at":"20Z","end":{"at":"20Z","#,
    r#""outcome":"reply","detail":null,"next":"the hub answered","http_status":200,"received":"/1-received"}}"#,
);

pub const PROCESS: &str = concat!(
    r#""correlations":[{"correlation_id":"","received_at":"20Z","task":"task_"#,
    r#"{"id":"","target":"live","party":"default","name":null,"created_at":"20Z","correlations":[],"#,
    r#""unfinished_tasks":0,"used_at":1,"merged_into":null}"#,
);

pub const PROCESS_KEY: &str =
    r#"{"key":"live\tdefault\treference 871dossier ","process":"process_","correlation_id":""#;

/// The markup that most of EDSN's messages share. What is commonest comes last.
pub const MESSAGE: &str = concat!(
    r#"<P4CollectedDataBatchRequestEnvelope xmlns="urn:nedu:edsn:data:p4collecteddatabatchrequest:2:standard">"#,
    "<P4Content><P4MeteringPoint></ExternalReference><QueryDate>20</QueryDate><QueryReason>DAY</QueryReason>",
    "</P4MeteringPoint></P4Content><Contact><StreetName></StreetName><BuildingNr></BuildingNr><ZIPCode></ZIPCode>",
    "<CityName></CityName><Country>NL</Country></Contact><SurnamePrefix><BirthDate>19</BirthDate>",
    r#"<ChangeOfSupplierRequestEnvelope xmlns="urn:nedu:edsn:data:changeofsupplier"#,
    r#"<MoveInResponseEnvelope xmlns="urn:nedu:edsn:data:moveinresponse:1:standard">"#,
    "<EDSNBusinessDocumentHeader><CorrelationID></CorrelationID><CreationTimestamp>1970-01-01T00:00:00Z",
    "</CreationTimestamp><MessageID>00000000-0000-0000-0000-000000000000</MessageID><Destination><Receiver>",
    "<Authority>EAN.UCC</Authority><ContactTypeIdentifier>DDQ_O</ContactTypeIdentifier><ReceiverID>87",
    "</ReceiverID></Receiver></Destination><Source><Authority>EAN.UCC</Authority><ContactTypeIdentifier>EDSN",
    "</ContactTypeIdentifier><SenderID>8712423010208</SenderID></EANID><ProductType>ELK</ProductType>",
    "</BalanceSupplier_Company><OldBalanceSupplier_Company></MutationDate><MutationReason>MOVEIN</MutationReason>",
    "<Dossier><ID></ID></Dossier></Portaal_Mutation>",
    r#"<?xml version="1.0" encoding="UTF-8"?><soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/">"#,
    r#"<soap:Body><MoveInRequestEnvelope xmlns="urn:nedu:edsn:data:moveinrequest:1:standard">"#,
    "<EDSNBusinessDocumentHeader><CreationTimestamp>20Z</CreationTimestamp><MessageID></MessageID><Destination>",
    "<Receiver><Authority>EAN.UCC</Authority><ContactTypeIdentifier>EDSN</ContactTypeIdentifier>",
    "<ReceiverID>8712423010208</ReceiverID></Receiver></Destination><Source><Authority>EAN.UCC</Authority>",
    "<ContactTypeIdentifier>DDQ_O</ContactTypeIdentifier><SenderID>87</SenderID></Source>",
    "</EDSNBusinessDocumentHeader><Portaal_Content><Portaal_MeteringPoint><EANID>871</EANID><GridOperator_Company>",
    "<ID>87</ID></GridOperator_Company><MPCommercialCharacteristics><GridContractParty><Initials></Initials>",
    "<Surname></Surname></GridContractParty><BalanceSupplier_Company><ID>87</ID></BalanceSupplier_Company>",
    "<BalanceResponsibleParty_Company><ID>87</ID></BalanceResponsibleParty_Company></MPCommercialCharacteristics>",
    "<Portaal_Mutation><ExternalReference></ExternalReference><MutationDate>20</MutationDate></Portaal_Mutation>",
    "</Portaal_MeteringPoint></Portaal_Content></MoveInRequestEnvelope></soap:Body></soap:Envelope>",
);
