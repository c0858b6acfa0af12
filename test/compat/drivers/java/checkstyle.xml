<?xml version="1.0"?>
<!DOCTYPE module PUBLIC "-//Checkstyle//DTD Checkstyle Configuration 1.3//EN"
  "https://checkstyle.org/dtds/configuration_1_3.dtd">
<module name="Checker">
  <module name="FileTabCharacter"/>
  <module name="LineLength"><property name="max" value="120"/></module>
  <module name="NewlineAtEndOfFile"/>
  <module name="TreeWalker">
    <module name="AvoidStarImport"/>
    <module name="CyclomaticComplexity"/>
    <module name="EmptyCatchBlock"/>
    <module name="EqualsAvoidNull"/>
    <module name="FinalClass"/>
    <module name="Indentation"/>
    <module name="LocalVariableName"/>
    <module name="MemberName"/>
    <module name="MethodLength"><property name="max" value="40"/></module>
    <module name="MethodName"/>
    <module name="MissingJavadocType"><property name="scope" value="package"/></module>
    <module name="NeedBraces"/>
    <module name="RedundantModifier"/>
    <module name="StringLiteralEquality"/>
    <module name="UnusedImports"/>
    <module name="UnusedLocalVariable"/>
    <module name="WhitespaceAround"><property name="allowEmptyTypes" value="true"/></module>
  </module>
</module>
